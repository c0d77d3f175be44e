"""A CSV file that is cut off, or was copied out of Markdown."""

import pytest

from tests.support.files import Read, save

ANN, BOB = {"id": 1, "price": 5, "city": "Rome"}, {"id": 2, "price": 1250, "city": "Oslo"}


@pytest.mark.parametrize(
    ("rest", "items", "rejected"),
    [
        ("2,12", [], [3]),
        ("2,1e\r\n\r\n", [], [3]),
        ('"2","12"', [], [3]),
        ("2,12\n```\n", [], [3, 4]),
        ("2,1250,Oslo\n```\n", [BOB], [4]),
        ("```\n2,1250,Oslo", [BOB], [3]),
        ("3,7\n2,1250,Oslo", [{"id": 3, "price": 7}, BOB], []),
        ("3,7,", [{"id": 3, "price": 7}], []),
    ],
)
def test_a_short_last_row_or_a_fence_is_rejected_and_has_no_say_in_types(rest, items, rejected):
    result = Read(save("a.csv", f"id,price,city\n1,5,Rome\n{rest}"), key=None)
    assert (result.items, list(result.rejects)) == ([ANN, *items], rejected)


def test_only_the_last_row_of_the_last_batch_is_the_last():
    result = Read(save("a.csv", "```csv\nid,n,note\n" + "".join(f"k{n},{n}\n" for n in range(7998))))
    assert len(result.items) == 7997 and "may be cut off" in result.rejects[8000]
