from decimal import Decimal

import pytest

from dynamop.model.errors import DynamopError
from tests.support.files import Read, read, save

BOOKS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<x:export xmlns:x="urn:x"><about><by>shop</by></about><books>
  <book id="007"><title>Größe &amp; <![CDATA[<b>]]></title><price>19.90</price><tag>a</tag><tag>b</tag></book>
  <book id="8"><title/><price>5</price><tag>c</tag><shop city="Oslo"><zip>01234</zip></shop></book>
</books></x:export>"""


@pytest.mark.parametrize("options", [{}, {"key": None}, {"record": "book"}])
def test_records_are_named_or_evident(options):
    assert read(save("in.xml", BOOKS.encode("latin-1")), **options) == [
        {"id": "007", "title": "Größe & <b>", "price": Decimal("19.9"), "tag": ["a", "b"]},
        {"id": "8", "price": 5, "tag": ["c"], "shop": {"city": "Oslo", "zip": "01234"}},
    ]


def test_a_lone_record_is_told_by_its_key():
    path = save("in.xml", '<all><one><ID>a</ID><line n="1"/><line n="2"/></one></all>')
    assert read(path) == [{"id": "a", "line": [{"n": "1"}, {"n": "2"}]}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE r [<!ENTITY e "text">]><r><i id="&e;"/></r>', "declares an entity"),
        ('<r><a id="1"/><a id="2"/><b id="3"/><b id="4"/></r>', "--record one of: a, b"),
        ('<r><i id="1"/>\n<i id="2">', "not well-formed.*line 2"),
        ("<i>" * 5000, "100 elements deep"),
        ('<r><i id="1">' + "x" * 17_000_000, "over 16,000,000"),
    ],
    ids=["entity", "two kinds", "cut", "deep", "long"],
)
def test_refusals(content, cause):
    with pytest.raises(DynamopError, match=cause):
        Read(save("in.xml", content))
