"""Steps and commands get an item's own, exact values, or the item is rejected."""

from pathlib import Path

import pytest

from dynamop.engine.specs.kinds import ExecSpec
from dynamop.model.errors import UsageError
from tests.support import jobs
from tests.support.steps import causes, transformed

BIG = 1234567890123456789


@pytest.mark.parametrize(
    "copy", [{"n": 123456789}, {"l": [{"n": 123456789}]}, {"s": {"$ns": [1, 123456789]}}, {"of_123456789": 1}]
)
def test_a_number_or_a_name_that_repeats_a_hidden_value_stops_the_job(copy):
    with pytest.raises(UsageError, match="partly anonymised") as raised:
        transformed([{"ssn": "123456789", **copy}], "--hash ssn")
    assert "123456789" not in str(raised.value) + Path("out.jsonl").read_text()

    (item,), _ = transformed([{"ssn": "123456789", **copy}], f"--hash ssn --reveal {next(iter(copy))}")
    assert item == {"ssn": item["ssn"], **copy}


def test_a_longer_number_or_the_attributes_own_name_is_no_leak():
    (item,), _ = transformed([{"pin": 100234, "n": 1002345, "password": "password"}], "--hash pin,password")
    assert item["n"] == 1002345 and item["password"] != "password"


def executed(records, text):
    """What the command printed for each item, and why the others were rejected."""
    Path("ran").write_text("")
    spec = ExecSpec(
        exec=f"echo {text} >> ran", input=jobs.write_lines("in", records), continue_=True, concurrency=1
    )
    rejected = causes(jobs.run(spec))
    return Path("ran").read_text().split(), rejected


@pytest.mark.parametrize("text", ["${tenant:?}", "$tenant", "${tenant:-x}", "$((tenant))", "${TENANT:?}"])
def test_the_shells_variable_never_stands_in_for_an_attribute(monkeypatch, text):
    monkeypatch.setenv("tenant", "1")
    monkeypatch.setenv("TENANT", "1")
    ran, (cause,) = executed([{"id": "a"}, {"tenant": 2, "TENANT": 2}], text)
    assert ran == ["2"] and "would be the shell's" in cause


def test_an_upper_case_name_is_the_environments_until_an_item_has_it(monkeypatch):
    monkeypatch.setenv("PK", "outer")
    monkeypatch.setenv("low", "low")
    assert executed([{"1": "a"}], "$PK $1 $(printenv low) ${AWS_REGION:?}") == (
        ["outer", "low", "us-east-1"],
        [],
    )
    assert executed([{"PK": "own"}, {"id": "a"}], "$PK")[0] == ["own"]


@pytest.mark.parametrize("name", ["UID", "HOME", "RANDOM"])
def test_an_attribute_that_cannot_be_a_variable_is_rejected_if_it_is_used(name):
    ran, (cause,) = executed([{name: 7}], f"${name}")
    assert not ran and "$DYNAMOP_ITEM" in cause
    assert executed([{name: 7, "id": "a"}], "$id") == (["a"], [])


def test_javascript_is_exact_or_rejects():
    inexact = ["item.n + 1", "item.n * 2", "item.n > 5", "parseInt(item.n) + 1", "item.s.$ns[0] + 1"]
    inexact += ["item.short + 1", "item.safe + 2", "new Set([item.safe + 2])"]
    exact = ["BigInt(item.n.$n) + 1n", "`k${item.n}`", "item.n", "1799000000123 * 1e6"]
    record = f'{{"n": {BIG}, "s": {{"$ns": [{BIG}]}}, "short": 1e18, "safe": {2**53 - 1}}}'
    code = f"({{v: [{', '.join(f'() => {case}' for case in inexact + exact)}][index]()}})"
    items, rejected = transformed([record] * len(inexact + exact), [("script", code)])
    assert [item["v"] for item in items] == [BIG + 1, f"k{BIG}", BIG, 1799000000123000000]
    assert ["BigInt" in cause for cause in rejected] == [True] * len(inexact)


@pytest.mark.parametrize(
    ("code", "made"),
    [
        ('item.get("a")', {"l": [1]}),
        ('item["a"].copy()', {"l": [1]}),
        ('item.get("a").get("l").append(2)', {"a": {"l": [1, 2]}, "b": 1}),
        ('item.pop("a")', {"b": 1}),
    ],
)
def test_a_lone_python_call_is_the_result_unless_it_changes_the_item(code, made):
    assert transformed([{"a": {"l": [1]}, "b": 1}], [("python", code)]) == ([made], [])
