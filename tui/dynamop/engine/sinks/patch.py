"""Changing items in place: only the attributes that differ, and only from the values that were read."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from dynamop.dynamo.guarded import patch, patched
from dynamop.dynamo.refusals import Invalid
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import same_bytes
from dynamop.engine.jobs.journal import change, void
from dynamop.engine.keyed import distinct_keys
from dynamop.engine.page import Page, Skip
from dynamop.engine.sinks.table import Swap, TableSink, refused
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.filters.tree import Condition
from dynamop.model.keys import Key
from dynamop.model.tasks import for_each
from dynamop.model.values import same_item

_OVERTAKEN = "someone wrote the item while it was being merged"


class _PatchingSink(TableSink):
    async def patch_all(
        self, pairs: dict[int, tuple[bytes, bytes]], if_changed: Skip | str, guard: Condition | None = None
    ) -> dict[int, Skip | str]:
        """Back up and change each item from its old form to its new. Returns the fate of each not changed."""
        unchanged = {at: Skip("unchanged") for at, pair in pairs.items() if same_bytes(*pair)}
        keys = {at: self.table.keys.read(old) for at, (old, _) in pairs.items() if at not in unchanged}
        fates: dict[int, Skip | str] = {}

        async def one(at: int) -> None:
            old, new = map(orjson.loads, pairs[at])
            try:
                outcome = await patch(self.table, keys[at], old, new, guard)
            except Invalid as error:
                fates[at] = refused(error)
                return
            except UsageError as error:
                fates[at] = f"too many attributes change at once: {error.cause}"
                return
            if not outcome.applied:
                fates[at] = if_changed
            elif outcome.found and not same_item(outcome.found, old):  # Others wrote other attributes.
                after = patched(outcome.found, old, new)
                await self.back_up([void(keys[at]), change(orjson.dumps(outcome.found), orjson.dumps(after))])

        await self.back_up(change(*pairs[at]) for at in keys)
        try:
            await for_each(keys, one)
        finally:
            await self.back_up(void(keys[at]) for at in fates)
        return fates | unchanged


class PatchSink(_PatchingSink):
    def __init__(
        self,
        before: Callable[[Any], bytes],
        if_changed: Skip | str,
        table: Table,
        guard: Condition | None = None,
        backed_up: bool = True,
    ) -> None:
        """`before` gives, for an item's place, the item as it was read."""
        super().__init__(table, backed_up)
        self._before, self._if_changed, self._guard = before, if_changed, guard

    async def write(self, page: Page) -> None:
        pairs = dict(enumerate(zip(map(self._before, page.places), page.items, strict=True)))
        page.remove(await self.patch_all(pairs, self._if_changed, self._guard))


class MergeSink(_PatchingSink):
    """Sets each record's attributes on the item with its key, or adds the item."""

    async def write(self, page: Page) -> None:
        records = page.items
        keys = distinct_keys(self.table, page, for_writing=True)
        if len(keys) < len(records):
            page.items = list(map(self._folded(records).__getitem__, keys))
        async with self.order.turn(keys):
            existing = await self.table.get_many(keys)
            pairs: dict[int, tuple[bytes, bytes]] = {}
            additions: dict[int, Swap] = {}
            for at, (key, item) in enumerate(zip(keys, page.items, strict=True)):
                if old := existing.get(key):
                    pairs[at] = old, _merged(old, item)
                else:
                    additions[at] = key, None, item
            page.remove(await self.patch_all(pairs, _OVERTAKEN) | await self.swap_all(additions, _OVERTAKEN))

    def _folded(self, records: list[bytes]) -> dict[Key, bytes]:
        """A key's records as one, so that the result is the same wherever a page ends."""
        folded: dict[Key, bytes] = {}
        for record in records:
            with suppress(BadItem):  # Already rejected.
                key = self.table.keys.checked(record)
                self.table.keys.check_index_keys(record)
                folded[key] = _merged(folded[key], record) if key in folded else record
        return folded


def _merged(old: bytes, record: bytes) -> bytes:
    return orjson.dumps(orjson.loads(old) | orjson.loads(record))
