"""The built-in steps, and what anonymising promises."""

import re
from decimal import Decimal
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynamop.engine.specs.kinds import TransformSpec
from dynamop.engine.specs.steps import parse_steps
from dynamop.model.errors import UsageError
from dynamop.model.python_values import python_item, typed_bytes
from tests.support import jobs
from tests.support.steps import steps_of, transformed


@pytest.mark.parametrize(
    ("before", "steps", "after"),
    [
        ({"a": 1}, "--rename a:b --rename b=c.d", {"c": {"d": 1}}),
        ({"First Name": 1, "a.b": 2}, "--rename 'First Name:first-name' --remove '`a.b`'", {"first-name": 1}),
        ({"l": [{"a": 1}, {"b": 2}, 3]}, "--rename l[*].a:l[*].c", {"l": [{"c": 1}, {"b": 2}, 3]}),
        ({"l": [{"a": 1}, {"a": 2}], "b": 1}, "--drop l.a,b", {"l": [{}, {}]}),
        ({"l": [1, 2, 3]}, "--drop l[1] --null l[0]", {"l": [None, 3]}),
        ({"a": 1}, "--remove b", {"a": 1}),
        ({"l": [0, 1, 2, 3]}, "--remove l[0],l[2]", {"l": [1, 3]}),
        ({"l": [{}, {}]}, "--set l[*].m={} --set l[0].m.a=1", {"l": [{"m": {"a": 1}}, {"m": {}}]}),
        ({"a": 1}, "--set b:2 --compute c:a==b --compute d=a+b", {"a": 1, "b": 2, "c": False, "d": 3}),
        ({"x:a": "ab"}, "--rename x:a=x:b --mask x:b=#= --set x:c=1", {"x:b": "a=", "x:c": 1}),
        ({"l": ["bb", "a"]}, "--compute 'l=min(l, key=len)' --where 'size(l) < now()'", {"l": "a"}),
        (
            {"a": 1},
            '--set "m.s=\'x=y\'" --set b=`a` --set \'l=[1,{"$ss":["a"]}]\'',
            {"a": 1, "m": {"s": "x=y"}, "b": 1, "l": [1, {"$ss": ["a"]}]},
        ),
        (
            {"price": 0.1, "id": 3},
            "--compute 'total:price * id * 1.1'",
            {"price": Decimal("0.1"), "id": 3, "total": Decimal("0.33")},
        ),
        ({"l": [{"q": 1}, {"q": 2}]}, '--compute \'l=sum(x["q"] for x in item["l"])\'', {"l": 3}),
        ({"p": "555-0123"}, "--mask p:###-****", {"p": "555-****"}),
        ({"p": "555-0123 x99"}, "--mask p:###-XXXX", {"p": "555-XXXX****"}),
        (
            {"p": {"a": 5551, "b": None, "c": {"$ss": ["ab", "ac"]}}},
            "--mask p:#",
            {"p": {"a": "5***", "b": None, "c": {"$ss": ["a*"]}}},
        ),
        ({"p": {"$ss": ["ab"]}}, "--mask p[*]:#", {"p": {"$ss": ["a*"]}}),
    ],
)
def test_edits(before, steps, after):
    assert transformed([before], steps) == ([after], [])


def test_a_rename_never_overwrites_another_value():
    assert transformed([{"a": 1, "b": 2}], "--rename a:b") == (
        [],
        ["--rename: it already has another b; --remove that first, at index 0"],
    )


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("--set state=done", "bare word"),
        ("--set 'a=now() + 1m'", "The units are"),
        ("--where 'a < now() - 30'", "The units are"),
        ("--where 'a < now() - d'", "The units are"),
        ("--where 'a < now() - 1.5h'", "whole number"),
        ("--where 'a < now'", r"write now\(\)"),
        ("--mask phone", "nothing follows"),
        ("--drop a[", "not a path"),
        ("--fake a:emial", "Try email"),
        ("--dorp a", "Try --drop"),
        ("--drop", "has no value"),
        ("-x missing.js", "no such file"),
        ("--compute a:1+", "SyntaxError"),
    ],
)
def test_a_bad_step_is_explained(steps, words):
    with pytest.raises(UsageError, match=words):
        transformed([{"a": 1}], steps)


def test_one_salt_keeps_joins_and_no_salt_differs_each_time():
    records = [{"a": "ann@corp.test", "n": 7, "m": {"a": "ann@corp.test", "n": 7.0}}, {"a": "bob@corp.test"}]
    steps = "--fake a:internet.email --fake m.a:email --hash n,m.n"
    (ann, bob), _ = transformed(records, steps, salt="s")

    assert re.fullmatch(r"\S+@example\.\w+", ann["a"]) and ann["a"] == ann["m"]["a"] != bob["a"]
    assert type(ann["n"]) is int and ann["n"] == ann["m"]["n"] != 7
    assert transformed(records, steps, salt="s")[0] == [ann, bob]
    assert len({str(transformed(records, steps, salt=salt)[0]) for salt in ("s", "t", None, None)}) == 4


def test_the_salt_of_the_environment_holds_for_every_front_end(monkeypatch):
    monkeypatch.setenv("DYNAMOP_SALT", "s")
    assert transformed([{"a": 1}], "--hash a") == transformed([{"a": 1}], "--hash a", salt="s")


def test_an_attribute_that_an_item_lacks_is_never_taken_for_one_of_pythons_names():
    records = [{"type": "a", "time": 1}, {"time": 2}, {"type": "b"}]
    made, causes = transformed(records, [("compute", "sk=f'{type}#{time}'")])
    assert [item["sk"] for item in made] == ["a#1"] and "'type'" in causes[0] and "'time'" in causes[1]


def test_a_file_that_would_be_emptied_in_place_is_kept():
    jobs.write_lines("f", [{"a": 1}])
    steps = steps_of([("python", "if item['a'] > 1: return None")])
    jobs.run(TransformSpec(input="f", output="f", steps=steps))
    assert (jobs.read_lines("f"), jobs.read_lines("f.previous")) == ([], [{"a": 1}])


def test_a_resumed_job_keeps_its_random_salt_to_itself():
    records = jobs.write_lines("in", [{"name": "Ann Original"}] * 2)
    spec = TransformSpec(input=records, output="out", steps=steps_of("--fake name:name.fullName"), limit=1)
    job = jobs.run(spec, state="stopped")
    jobs.resume(job, state=None)

    first, second = jobs.read_lines("out")
    assert first == second and " " in first["name"] and "Original" not in first["name"]
    assert (job.folder.path / "salt").stat().st_mode & 0o077 == 0
    with pytest.raises(UsageError, match="new random salt"):
        jobs.plan(TransformSpec(input=records, steps=spec.steps, start_key=job.checkpoint.cursor))


def test_neither_values_nor_the_salt_reach_messages_logs_or_rejects(cli, home):
    jobs.write_lines(
        "in", [{"ssn": "SECRET-1"}, '{"ssn": "SECRET-2', {"ssn": "SECRET-3"}, '{"ssn":{"$n":"SECRET"}}']
    )
    fails = "assert index == 0, item['ssn']"
    result = cli("transform", "-i", "in", "--python", fails, "--hash", "ssn", "--salt", "PEPPER", code=1)
    shown = cli("jobs", "show", "last").out

    written = "".join((home / "jobs/1" / name).read_text() for name in ("log", "rejects.jsonl"))
    assert "3 rejected" in result.err and "AssertionError" in written and '--salt "$DYNAMOP_SALT"' in shown
    assert not re.search("SECRET|PEPPER", result.out + result.err + shown + written)


def test_a_misspelt_path_writes_nothing_and_a_late_match_loses_nothing():
    records = [{"n": n, "email": "x" * 500} for n in range(3000)]
    spec = TransformSpec(input=jobs.write_lines("in", records), output="out", steps=steps_of("--hash emial"))
    error = jobs.run(spec, state="failed").error
    assert "--hash emial" in error.problem and error.next_step == "Try email"
    assert Path("out").read_text() == ""

    assert transformed([*records, {"ssn": 1}], "--null ssn") == ([*records, {"ssn": None}], [])


_numbers = st.decimals(-(10**20), 10**20, places=10)
_values = st.recursive(
    st.none()
    | st.booleans()
    | st.text()
    | st.binary()
    | _numbers
    | st.sets(st.text(), min_size=1)
    | st.sets(_numbers, min_size=1)
    | st.sets(st.binary(), min_size=1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(min_size=1), inner, max_size=3),
    max_leaves=6,
)


@given(_values)
def test_python_values_survive_being_typed(value):
    typed = typed_bytes({"v": value})
    assert python_item(typed) == {"v": value} and len(orjson.loads(typed)["v"]) == 1


def test_a_line_of_steps():
    assert parse_steps("""--drop=ssn --mask "phone:###-****" -s 'a = b'""") == steps_of(
        [("drop", "ssn"), ("mask", "phone:###-****"), ("script", "a = b")]
    )


def test_a_line_of_steps_keeps_the_quotes_of_text_to_set():
    line = """--set tier='a "b"' --set zip='007' -s "x; --set a='b' ;" --set "n='1'" --set n=1"""
    arguments = ["tier='a \"b\"'", "zip='007'", "x; --set a='b' ;", "n='1'", "n=1"]
    assert [step.argument for step in parse_steps(line)] == arguments
