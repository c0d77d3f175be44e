"""Putting items back as they were before a job, unless someone has written them since."""

from typing import Any

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.folder import JobFolder
from dynamop.engine.jobs.history import Story, same_bytes
from dynamop.engine.page import Page, Skip
from dynamop.engine.run import Run
from dynamop.engine.sinks.table import Swap, TableSink

LEFT_ALONE = "left alone, as someone has written it since"


class RestoreSink(TableSink):
    def __init__(self, table: Table, undone: JobFolder) -> None:
        super().__init__(table)
        self._undone = undone

    async def open(self, run: Run, mark: Any) -> None:
        await super().open(run, mark)
        self._undone.lock()  # So that it is either running now, or can never be resumed.
        try:
            self._undone.save_undone_by(run.folder.id)
        finally:
            self._undone.unlock()

    async def write(self, page: Page) -> None:
        keys = list(map(self.table.keys.read, page.items))
        current = await self.table.get_many(keys)
        fates: dict[int, Skip | str] = {}
        swaps: dict[int, Swap] = {}
        story: Story
        for at, (key, story) in enumerate(zip(keys, page.places, strict=True)):
            if same_bytes(current.get(key), story.original):
                fates[at] = Skip("already as before")
            elif story.is_ours(current.get(key)):
                swaps[at] = (key, current.get(key), story.original)
            else:
                fates[at] = LEFT_ALONE
        page.remove(fates | await self.swap_all(swaps, LEFT_ALONE))
