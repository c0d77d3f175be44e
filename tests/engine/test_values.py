"""Whatever a table holds comes back unchanged from each JSON format."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings

from dynamop.engine.specs.kinds import DeleteSpec, EditSpec, ExportSpec, ImportSpec
from dynamop.files.options import WriteOptions
from tests.support import jobs, strategies
from tests.support.scale import scaled
from tests.support.tables import Typed

FORMATS = ["jsonl", "json", "dynamodb"]
NUMBERS = ["1234567890123456789", "9" * 38, "0.1234567890123456789012345", "1E-130", "-9.9E+125"]
AWKWARD = [
    *({"id": number, "v": Typed(N=number)} for number in NUMBERS),
    {"id": "sets", "s": Typed(SS=["b", "a"]), "n": Typed(NS=["2.5", "1"]), "b": Typed(BS=["AAE=", "/w=="])},
    {"id": "empty", "s": "", "l": [], "m": {}, "null": None},
    {"id": "lookalike", "v": {"$ss": ["a"]}, "Item": {"id": {"S": "x"}}, "Items": [{"id": "x"}], "Count": 1},
]


@pytest.fixture(scope="module")
def generated():
    items = []

    @settings(max_examples=scaled(60, 1000))
    @given(strategies.attributes)
    def collect(attributes):
        items.append({name: Typed(value) for name, value in attributes.items()} | {"id": f"g{len(items)}"})

    collect()
    return items


def out_and_back(source, target, format):
    jobs.run(ExportSpec(table=source.name, output="out", writing=WriteOptions(format=format)))
    imported = jobs.run(ImportSpec(table=target.name, input="out"))
    assert imported.checkpoint.counts.rejected == 0
    assert target.items() == source.items()


@pytest.mark.parametrize("format", FORMATS)
def test_any_value_survives(dynamo, generated, format):
    out_and_back(dynamo.table().put(*AWKWARD, *generated), dynamo.table(), format)


def test_any_value_survives_a_delete_and_undos_of_it(dynamo, generated):
    table = dynamo.table().put(*AWKWARD, *generated)
    before = table.items()

    undo = jobs.undo(jobs.run(DeleteSpec(table=table.name, all=True, force=True)))
    assert table.items() == before

    jobs.undo(undo)  # Conditional on every attribute of every item.
    assert table.items() == []


@pytest.mark.parametrize("format", scaled(["json"], FORMATS))
def test_japanese_and_emoji_survive_wherever_a_buffer_ends(dynamo, format):
    items = ({"id": f"鍵{n}", "text": "東京\u2028🙂" * (50 + n % 7)} for n in range(1000))
    out_and_back(dynamo.table().put(*items), dynamo.table(), format)


@pytest.mark.parametrize("count", [0, 1, 24, 25, 26, 50])
def test_every_item_of_an_array_is_written(dynamo, count):
    table, items = dynamo.table(), [{"id": f"{n:02}"} for n in range(count)]
    Path("in.json").write_text(json.dumps(items, indent=2))

    jobs.run(ImportSpec(table=table.name, input="in.json"))

    assert table.items() == items


def test_the_largest_items_are_written_however_they_escape(dynamo):
    table = dynamo.table()
    items = [{"id": f"{n:02}", "v": '"\x01\x02\x03' * 100_000} for n in range(scaled(8, 25))]  # Over 16 MB.

    jobs.run(ImportSpec(table=table.name, input=jobs.write_lines("in", items)))

    assert table.items() == items


def test_an_edit_leaves_the_other_attributes_as_they_were(dynamo):
    table = dynamo.table().put(AWKWARD[5] | {"raw": Typed(B="/wA="), "long": Typed(N="1" * 30), "v": 1})
    (old,), (before,) = table.scan(), table.items()

    jobs.run(EditSpec(table=table.name, old=json.dumps(old), new=json.dumps(old | {"v": {"N": "2"}})))

    assert table.items() == [before | {"v": 2}]
