"""Several lines pasted into a field of one."""

import pytest
from textual import events
from textual.app import App

from dynamop.ui.widgets.fields import Field


class OneField(App):
    def compose(self):
        yield Field()


@pytest.mark.parametrize(
    ("pasted", "value"),
    [
        ("\na = 1\r\n  AND b = 2\r\n", "a = 1 AND b = 2"),
        ("--hash a\r--hash b \\\n  --drop c", "--hash a --hash b --drop c"),
        ("--python 'a = 1\nb = 2\nreturn item'", "--python 'a = 1\nb = 2\nreturn item'"),
        ("SELECT *\nFROM t --don't\nWHERE a\nAND b", "SELECT * FROM t --don't\nWHERE a AND b"),
    ],
)
async def test_no_line_is_lost(pasted, value):
    async with OneField().run_test() as pilot:
        pilot.app.post_message(events.Paste(pasted))
        await pilot.pause()
        assert pilot.app.query_one(Field).value == value


async def test_every_line_of_a_filter_and_of_commented_sql_counts(opens, dynamo):
    table = dynamo.table().put(*({"id": f"k{n}", "n": n} for n in range(5)))
    async with opens(table) as user:
        await user.filters("n > 0\nAND n < 4")
        await user.no_longer_sees("k4")
        await user.sees("k1", "k3")
        await user.presses("Q")
        await user.sees("SELECT count")
        await user.presses("ctrl+u")
        await user.types("-- a total\nSELECT sum(n) + 7000 AS total -- of some\nFROM items\nWHERE n = 2")
        await user.presses("enter")
        await user.sees("7002")
