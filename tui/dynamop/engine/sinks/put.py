"""Writing items to a table."""

from collections.abc import Callable
from typing import Any

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History, same_bytes
from dynamop.engine.jobs.journal import additions, change, void
from dynamop.engine.keyed import distinct_keys
from dynamop.engine.page import Page, Skip
from dynamop.engine.run import Run
from dynamop.engine.sinks.table import Swap, TableSink


class PutSink(TableSink):
    """In batches, replacing what is there."""

    def __init__(self, table: Table, backed_up: bool, was_empty: bool) -> None:
        super().__init__(table, backed_up)
        self.was_empty = was_empty
        self.objection: Callable[[bytes], str | None] | None = None  # Why an item must not be replaced.

    async def write(self, page: Page) -> None:
        keys = distinct_keys(self.table, page, for_writing=True)
        async with self.order.turn(keys):
            reads_first = (self.backed_up or self.objection) and not self.was_empty
            old = await self.table.get_many(keys) if reads_first else {}
            if self.objection and old:
                causes = {key: cause for key, item in old.items() if (cause := self.objection(item))}
                page.remove({at: causes[key] for at, key in enumerate(keys) if key in causes})
                keys = [key for key in keys if key not in causes]
                old = {key: old[key] for key in old.keys() - causes.keys()}
            await self.back_up(map(change, map(old.get, keys), page.items) if old else additions(page.items))
            refused = await self.table.put_many(keys, page.items)
            if refused:
                await self.back_up(map(void, refused))
                page.remove({at: refused[key] for at, key in enumerate(keys) if key in refused})
        page.counts.note("replaced what the table held", len(old.keys() - refused.keys()))


class AddSink(TableSink):
    """Each item on condition that there is none, unless this job wrote it: the last record still wins.

    The job's own writes are known from its backup, which here holds nothing but them.
    """

    def __init__(self, table: Table, if_exists: Skip | str) -> None:
        super().__init__(table)
        self._if_exists = if_exists

    async def open(self, run: Run, mark: Any) -> None:
        await super().open(run, mark)
        self._history = History(run.folder.backup_path, self.table.schema.primary.keys)

    async def write(self, page: Page) -> None:
        keys = distinct_keys(self.table, page, for_writing=True)
        async with self.order.turn(keys):
            existing = await self.table.get_many(keys)
            if existing:
                self._history.catch_up()
            fates: dict[int, Skip | str] = {}
            swaps: dict[int, Swap] = {}
            for at, (key, item) in enumerate(zip(keys, page.items, strict=True)):
                current = existing.get(key)
                if current and not ((story := self._history.story(key)) and story.is_ours(current)):
                    fates[at] = self._if_exists
                elif not same_bytes(current, item):
                    swaps[at] = (key, current, item)
            page.remove(fates | await self.swap_all(swaps, self._if_exists))

    async def close(self, complete: bool) -> None:
        self._history.close()
