"""What the sinks that change a table share."""

from collections.abc import Iterable
from typing import Any

import orjson

from dynamop.dynamo.guarded import swap
from dynamop.dynamo.refusals import Invalid
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.journal import change, void
from dynamop.engine.keyed import KeyOrder
from dynamop.engine.page import Skip
from dynamop.engine.pipeline import Sink
from dynamop.engine.run import Run
from dynamop.model.keys import Key
from dynamop.model.tasks import for_each
from dynamop.model.values import Item

ITEMS_AT_ONCE = 64  # Of one page. Several pages fill the link, and more would only wait, parsed, in memory.
Swap = tuple[Key, bytes | None, bytes | None]  # The item expected and the item wanted; None is no item.


def refused(error: Invalid) -> str:
    return f"DynamoDB refused it: {error.cause}"


class TableSink(Sink):
    changes_table = True
    backup = "backup.jsonl"  # A job that changes two tables has a backup for each.

    def __init__(self, table: Table, backed_up: bool = True) -> None:
        self.table, self.backed_up = table, backed_up
        self.order = KeyOrder()

    async def open(self, run: Run, mark: Any) -> None:
        self.run = run
        self._journal = run.journal(self.backup) if self.backed_up else None

    async def back_up(self, lines: Iterable[bytes]) -> None:
        if self._journal:
            await self._journal.record(lines)

    async def swap_all(self, swaps: dict[int, Swap], if_changed: Skip | str) -> dict[int, Skip | str]:
        """Back up and make conditional changes. Returns the fate of each that was not made."""
        fates: dict[int, Skip | str] = {}

        async def one(at: int) -> None:
            key, expected, wanted = swaps[at]

            async def keep(found: Item | None) -> None:
                await self.back_up([void(key), change(orjson.dumps(found), wanted)])

            try:
                outcome = await swap(self.table, key, _parsed(expected), _parsed(wanted), keep)
                if not outcome.applied:
                    fates[at] = if_changed
            except Invalid as error:
                fates[at] = refused(error)

        await self.back_up(change(expected, wanted) for _, expected, wanted in swaps.values())
        try:
            await for_each(swaps, one, ITEMS_AT_ONCE)
        finally:
            await self.back_up(void(swaps[at][0]) for at in fates)
        return fates


def _parsed(item: bytes | None) -> Item | None:
    return None if item is None else dict(orjson.loads(item))
