"""Values as plain JSON, and the limits that DynamoDB puts on them."""

import json

import pytest
from hypothesis import given, settings

from dynamop.model.errors import BadItem
from dynamop.model.plain import item_from_record, parse_json, plain_line
from dynamop.model.values import check_size, same_value
from tests.support import strategies
from tests.support.scale import scaled
from tests.support.tables import comparable


def read(text, key="id"):
    return item_from_record(parse_json(text), key)


@settings(max_examples=scaled(200, 3000))
@given(strategies.attributes.filter(bool))
def test_any_item_survives_plain_json_with_or_without_its_table(item):
    line = plain_line(json.dumps(item).encode())

    assert b"\n" not in line
    for key in (None, *(name for name, value in item.items() if value.keys() & {"S", "N", "B"})):
        assert comparable({"M": read(line, key)}) == comparable({"M": item})


def test_what_json_lacks_is_a_one_key_object():
    item = {"a": {"SS": ["x"]}, "b": {"B": "AA=="}, "c": {"NS": ["1.5"]}, "d": {"M": {"$b": {"S": "x"}}}}
    assert plain_line(json.dumps(item).encode()) == (
        b'{"a":{"$ss":["x"]},"b":{"$b":"AA=="},"c":{"$ns":[1.5]},"d":{"$m":{"$b":"x"}}}'
    )
    assert read('{"id":{"$n":"12345678901234567890"}}') == {"id": {"N": "12345678901234567890"}}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("1" * 39, "38 significant digits"),
        ("1e126", "outside DynamoDB's range"),
        ("1e-131", "outside DynamoDB's range"),
        ("9" * 5000, "JSON|38 significant digits"),
        ("NaN", "not JSON"),
        ('{"$n":"1_0"}', "not a number"),
        ('{"$ss":[]}', "one or more"),
        ('{"$ns":[1,1.0]}', "same member twice"),
        ('{"$b":"not base64"}', "not base64"),
        ('{"":1}', "empty name"),
        ('"\\ud800"', "not JSON"),
        ("[" * 32 + "1" + "]" * 32, "nested more than 32"),
        ("[" * 100_000, "nested more than 32"),
    ],
    ids=lambda text: text[:20],
)
def test_a_value_that_dynamodb_cannot_hold_is_refused_with_its_cause(value, cause):
    with pytest.raises(BadItem, match=cause):
        read(f'{{"id":"a","v":{value}}}')


def test_the_size_limit_is_exact():
    check_size({"id": {"S": "a"}, "v": {"S": "é" * 204_798}})
    with pytest.raises(BadItem, match="409,601 bytes"):
        check_size({"id": {"S": "ab"}, "v": {"S": "é" * 204_798}})


def test_values_are_compared_as_dynamodb_compares_them():
    assert same_value({"NS": ["1.0", "20"]}, {"NS": ["2E1", "1"]})
    assert not same_value({"N": "1" * 37 + "2"}, {"N": "1" * 38})
    assert not same_value({"N": "1"}, {"S": "1"})
