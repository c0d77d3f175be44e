"""Changing items in place: only the attributes that differ, and only from the values that were read."""

from collections.abc import Callable
from typing import Any

import orjson

from dynamop.dynamo.guarded import patch, patched
from dynamop.dynamo.refusals import Invalid
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import same_bytes
from dynamop.engine.jobs.journal import change, void
from dynamop.engine.page import Page, Skip
from dynamop.engine.sinks.table import TableSink, refused
from dynamop.model.errors import UsageError
from dynamop.model.filters.tree import Condition
from dynamop.model.tasks import for_each
from dynamop.model.values import same_item


class PatchSink(TableSink):
    def __init__(
        self,
        table: Table,
        before: Callable[[Any], bytes],
        if_changed: Skip | str,
        guard: Condition | None = None,
        backed_up: bool = True,
    ) -> None:
        """`before` gives, for an item's place, the item as it was read."""
        super().__init__(table, backed_up)
        self._before, self._if_changed, self._guard = before, if_changed, guard

    async def write(self, page: Page) -> None:
        pairs = zip(map(self._before, page.places), page.items, strict=True)
        page.remove({at: Skip("unchanged") for at, (old, new) in enumerate(pairs) if same_bytes(old, new)})
        olds = list(map(self._before, page.places))
        keys = list(map(self.table.keys.read, olds))
        fates: dict[int, Skip | str] = {}

        async def one(at: int) -> None:
            old, new = orjson.loads(olds[at]), orjson.loads(page.items[at])
            try:
                outcome = await patch(self.table, keys[at], old, new, self._guard)
            except Invalid as error:
                fates[at] = refused(error)
                return
            except UsageError as error:
                fates[at] = f"too many attributes change at once: {error.cause}"
                return
            if not outcome.applied:
                fates[at] = self._if_changed
            elif outcome.found and not same_item(outcome.found, old):  # Others wrote other attributes.
                after = patched(outcome.found, old, new)
                await self.back_up([void(keys[at]), change(orjson.dumps(outcome.found), orjson.dumps(after))])

        await self.back_up(map(change, olds, page.items))
        try:
            await for_each(range(len(keys)), one)
        finally:
            await self.back_up(void(keys[at]) for at in fates)
        page.remove(fates)
