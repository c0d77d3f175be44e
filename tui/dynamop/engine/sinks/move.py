"""The two halves of a move. The second sees only what the first has made durable."""

import asyncio
from typing import Any

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History, same_bytes
from dynamop.engine.jobs.journal import change
from dynamop.engine.page import Page, Skip
from dynamop.engine.run import Run
from dynamop.engine.sinks.table import Swap, TableSink
from dynamop.engine.steps.as_read import as_read
from dynamop.model.errors import BadItem
from dynamop.model.keys import Key, encode_key

ORIGINS = "backup-origins.jsonl"  # A journal, from each copy's key to the key that its item had.
_COLLIDES = "the target has a different item with its key, so it stays in the source"
_CHANGED = (
    "someone changed or deleted it after it was read, so the source is left alone; the target has the copy"
)
_PARTLY_COPIED = "it was copied, but another item made from the same one was not, so that stays in the source"


class MoveCopySink(TableSink):
    """Puts each item where there is none. An equal item counts as its copy, as after a stop."""

    def __init__(self, source: Table, target: Table, backed_up: bool, dry_run: bool) -> None:
        super().__init__(target, backed_up)
        self._is_one_table, self.changes_table = source is target, not dry_run
        self._source = source
        self._earlier_runs: History | None = None

    async def open(self, run: Run, mark: Any) -> None:
        await super().open(run, mark)
        if self._is_one_table and self.backed_up:
            self._earlier_runs = History(run.folder.backup_path, self.table.schema.primary.keys)
            await asyncio.to_thread(self._earlier_runs.catch_up)

    def _is_copy(self, key: Key, found: bytes, item: bytes) -> bool:
        """Inside one table, an equal item that the job did not write may itself be about to move away."""
        story = self._earlier_runs.story(key) if self._earlier_runs else None
        return same_bytes(found, item) and (story.is_ours(found) if story else not self._is_one_table)

    def _keys(self, page: Page) -> list[Key]:
        """Of two items with one key, the first goes and the second stays."""
        keys: dict[Key, None] = {}
        fates = {}
        for at, item in enumerate(page.items):
            try:
                key = self.table.keys.checked(item)
                self.table.keys.check_index_keys(item)
                if key in keys:
                    fates[at] = _COLLIDES
                keys[key] = None
            except BadItem as error:
                fates[at] = str(error)
        page.remove(fates)
        return list(keys)

    async def write(self, page: Page) -> None:
        keys = self._keys(page)
        async with self.order.turn(keys):
            existing = await self.table.get_many(keys)
            fates: dict[int, Skip | str] = {}
            swaps: dict[int, Swap] = {}
            for at, (key, item) in enumerate(zip(keys, page.items, strict=True)):
                if key not in existing:
                    swaps[at] = (key, None, item)
                elif not self._is_copy(key, existing[key], item):
                    fates[at] = _COLLIDES
            if self.backed_up:
                origins = {at: self._source.keys.read(as_read(page.places[at])) for at in swaps}
                lines = (change(encode_key(keys[at]), encode_key(key)) for at, key in origins.items())
                await self.run.journal(ORIGINS).record(lines)
            page.remove(fates | (await self.swap_all(swaps, _COLLIDES) if self.changes_table else {}))

    async def close(self, complete: bool) -> None:
        if self._earlier_runs:
            self._earlier_runs.close()


class MoveDeleteSink(TableSink):
    async def write(self, page: Page) -> None:
        staying = {id(reject.place) for reject in page.rejects}
        page.remove({at: _PARTLY_COPIED for at, place in enumerate(page.places) if id(place) in staying})
        firsts: dict[int, int] = {}  # Items made from one share its place.
        leaders = [firsts.setdefault(id(place), at) for at, place in enumerate(page.places)]
        olds = {at: as_read(page.places[at]) for at in firsts.values()}
        fates = await self.swap_all(
            {at: (self.table.keys.read(old), old, None) for at, old in olds.items()}, _CHANGED
        )
        page.remove({at: fates[leader] for at, leader in enumerate(leaders) if leader in fates})
