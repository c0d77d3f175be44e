"""Changing items in place: only the attributes that differ, and only from the values that were read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import orjson

from dynamop.dynamo.guarded import Patcher, patch_between
from dynamop.dynamo.refusals import Invalid
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import same_bytes
from dynamop.engine.jobs.journal import change, void
from dynamop.engine.keyed import distinct_keys
from dynamop.engine.page import Page, Skip
from dynamop.engine.sinks.table import ITEMS_AT_ONCE, Swap, TableSink, refused
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.filters.tree import Condition
from dynamop.model.keys import Key
from dynamop.model.tasks import for_each

UNCHANGED = Skip("unchanged")
_OVERTAKEN = "someone wrote the item while it was being merged"


class _PatchingSink(TableSink):
    def __init__(
        self, table: Table, backed_up: bool = True, guard: Condition | None = None, inputs: Sequence[str] = ()
    ) -> None:
        """`inputs` are attributes that the changes depend on, which must be as they were read too."""
        super().__init__(table, backed_up)
        self._patcher = Patcher(table, guard)
        self._inputs = [name for name in inputs if name not in table.schema.key_names]

    async def patch_all(
        self, pairs: dict[int, tuple[bytes, bytes]], if_changed: Skip | str
    ) -> dict[int, Skip | str]:
        """Back up and change each item from its old form to its new. Returns the fate of each not changed."""
        patches = {
            at: patch_between(orjson.loads(old), orjson.loads(new), self._inputs)
            for at, (old, new) in pairs.items()
        }
        keys = {at: self.table.keys.read(pairs[at][0]) for at, it in patches.items() if it.new or it.removed}
        fates: dict[int, Skip | str] = {}

        async def one(at: int) -> None:
            try:
                found = await self._patcher.apply(keys[at], patches[at], pairs[at][0])
            except Invalid as error:
                fates[at] = refused(error)
            except UsageError as error:
                fates[at] = f"too many attributes change at once: {error.cause}"
            else:
                if found is None:
                    fates[at] = if_changed
                elif not same_bytes(found, pairs[at][0]):  # Others wrote other attributes.
                    after = orjson.dumps(patches[at].applied_to(orjson.loads(found)))
                    await self.back_up([void(keys[at]), change(found, after)])

        await self.back_up(change(*pairs[at]) for at in keys)
        try:
            await for_each(keys, one, ITEMS_AT_ONCE)
        finally:
            await self.back_up(void(keys[at]) for at in fates)
        return fates | {at: UNCHANGED for at in pairs if at not in keys}


class PatchSink(_PatchingSink):
    def __init__(
        self,
        before: Callable[[Any], bytes],
        if_changed: Skip | str,
        table: Table,
        guard: Condition | None = None,
        backed_up: bool = True,
        inputs: Sequence[str] = (),
    ) -> None:
        """`before` gives, for an item's place, the item as it was read."""
        super().__init__(table, backed_up, guard, inputs)
        self._before, self._if_changed = before, if_changed

    async def write(self, page: Page) -> None:
        pairs = dict(enumerate(zip(map(self._before, page.places), page.items, strict=True)))
        page.remove(await self.patch_all(pairs, self._if_changed))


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
