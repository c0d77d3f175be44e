"""Deleting items: in batches when their keys say it all, and otherwise only while each still matches."""

import time

from dynamop.dynamo.guarded import delete_if, members
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import same_bytes
from dynamop.engine.jobs.journal import change, void
from dynamop.engine.keyed import distinct_keys
from dynamop.engine.page import Page, Skip
from dynamop.engine.sinks.table import TableSink
from dynamop.engine.steps.fetch import read_whole_items
from dynamop.engine.steps.own_writes import recount
from dynamop.model.filters.expression import Expressions
from dynamop.model.filters.tree import Condition
from dynamop.model.keys import Key
from dynamop.model.tasks import for_each

_FRESH_SECONDS = 2  # An older read is made again before it serves as a backup.


class DeleteSink(TableSink):
    def __init__(self, table: Table, guard: Condition | None, backed_up: bool) -> None:
        super().__init__(table, backed_up)
        self._condition = members(Expressions().add("ConditionExpression", guard)) if guard else None

    async def write(self, page: Page) -> None:
        keys = distinct_keys(self.table, page)
        async with self.order.turn(keys):
            if page.read_at is None or time.monotonic() - page.read_at > _FRESH_SECONDS:
                await read_whole_items(self.table, page)
                keys = list(map(self.table.keys.read, page.items))
            await self.back_up(change(item, None) for item in page.items)
            if self._condition:
                await self._delete_each(page, keys, self._condition)
            elif refused := await self.table.delete_many(keys):
                await self.back_up(map(void, refused))
                page.remove({at: refused[key] for at, key in enumerate(keys) if key in refused})

    async def _delete_each(self, page: Page, keys: list[Key], condition: bytes) -> None:
        changed: dict[int, Skip] = {}

        async def delete(at: int) -> None:
            deleted = await delete_if(self.table, keys[at], condition, page.items[at])
            if deleted is None:
                changed[at] = Skip("changed")
            elif not same_bytes(deleted, page.items[at]):
                await self.back_up([change(deleted, None)])
                page.items[at] = deleted

        page.items = list(page.items)  # The places may be the same list.
        try:
            await for_each(range(len(keys)), delete)
        finally:
            await self.back_up(void(keys[at]) for at in changed)
        page.remove(changed)

    async def close(self, complete: bool) -> None:
        if complete and self.backed_up:
            await recount(self.run, self.table, "deleted")
