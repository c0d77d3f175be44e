"""Leaving out what the job itself wrote, which a resumed job or a Scan of the same table may meet."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Literal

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


async def recount(run: "Run", table: Table, change: Literal["deleted", "replaced"]) -> None:
    """What a killed run changed past its checkpoint is not met again, but its backup counts it."""
    counts = run.checkpoint.counts
    if run.reason or not run.checkpoint.needs_recount:
        return
    with closing(History(run.folder.backup_path, table.schema.primary.keys)) as history:
        await asyncio.to_thread(history.catch_up)
        deleted, _, replaced = history.totals()
    uncounted = max(0, (deleted if change == "deleted" else replaced) + counts.added - counts.written)
    # Given keys are read again, and those whose items the killed run deleted were taken for missing.
    missing = counts.skipped.pop("missing", 0)
    mistaken = min(missing, uncounted) if change == "deleted" else 0
    counts.skip("missing", missing - mistaken)
    counts.read += uncounted - mistaken
    counts.written += uncounted


class Recount(Sink):
    def __init__(self, table: Table, change: Literal["deleted", "replaced"]) -> None:
        self._table, self._change = table, change

    async def open(self, run: "Run", mark: None) -> None:
        self._run = run

    async def close(self, complete: bool) -> None:
        if complete:
            await recount(self._run, self._table, self._change)
