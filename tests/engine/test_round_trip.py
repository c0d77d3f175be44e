"""The main jobs, end to end."""

import pytest

from tests.support.tables import Typed

AWKWARD = {
    "id": "a",
    "long": Typed(N="12345678901234567890123456789012345678"),
    "tiny": Typed(N="1E-130"),
    "sets": [Typed(SS=["x", "y"]), Typed(NS=["1", "2.5"]), Typed(BS=["AAE="])],
    "binary": Typed(B="/wA="),
    "lookalike": {"$ss": ["a"]},
    "empty": ["", [], {}, None],
    "text": "東京 \u2028 🙂",
}


@pytest.mark.parametrize("format", ["jsonl", "json", "dynamodb"])
def test_an_export_imports_to_an_equal_table(cli, dynamo, format):
    source, target = dynamo.table().put(AWKWARD, *({"id": f"n{n}"} for n in range(60))), dynamo.table()

    cli("export", "-t", source, "-o", "out", "--format", format)
    cli("import", "-t", target, "-i", "out")

    assert target.items() == source.items()


def test_a_filtered_delete_is_undone(cli, dynamo):
    table = dynamo.table().put(AWKWARD | {"n": 0}, *({"id": f"n{n}", "n": n} for n in range(1, 30)))
    before = table.items()

    cli("delete", "-t", table, "--filter", "n < 10", "--force")
    assert sorted(table.column("n")) == list(range(10, 30))

    cli("undo", "last", "--force")
    assert table.items() == before
