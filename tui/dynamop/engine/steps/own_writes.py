"""Leaving out what the job itself wrote, which a resumed job or a Scan of the same table may meet."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History, Story
from dynamop.engine.page import Skip
from dynamop.engine.pipeline import Pages, Sink, Step

if TYPE_CHECKING:
    from dynamop.engine.run import Run

OURS = Skip("ours")


class WithoutOwnWrites(Step):
    """Every write is in the backup before it is sent, so none can be read that is not found there."""

    def __init__(self, table: Table, fate: Callable[[Story, bytes], Skip | None]) -> None:
        """`fate` judges an item whose key the job has written. One that is OURS does not count as read."""
        self._table, self._fate = table, fate

    async def apply(self, pages: Pages, run: "Run") -> Pages:
        with closing(History(run.folder.backup_path, self._table.schema.primary.keys)) as history:
            async for page in pages:
                history.catch_up()
                fates = {}
                for at, item in enumerate(page.items):
                    if (story := history.story(self._table.keys.read(item))) and (
                        fate := self._fate(story, item)
                    ):
                        fates[at] = fate
                page.remove(fates)
                page.counts.read -= page.counts.skipped.pop(OURS.reason, 0)
                yield page


class Recount(Sink):
    """What a killed run changed past its checkpoint is not met again, but its backup counts it."""

    def __init__(self, table: Table, kind: int) -> None:
        """`kind` is a position in `History.totals`."""
        self._table, self._kind = table, kind

    async def open(self, run: "Run", mark: None) -> None:
        self._run = run

    async def close(self, complete: bool) -> None:
        run, counts = self._run, self._run.checkpoint.counts
        if complete and run.reason is None and run.checkpoint.needs_recount:
            with closing(History(run.folder.backup_path, self._table.schema.primary.keys)) as history:
                await asyncio.to_thread(history.catch_up)
                uncounted = max(0, history.totals()[self._kind] + counts.added - counts.written)
            counts.read, counts.written = counts.read + uncounted, counts.written + uncounted
