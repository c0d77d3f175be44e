"""Putting items back as they were before a job, unless someone has written them since."""

from collections.abc import Iterator
from typing import Any

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.folder import JobFolder
from dynamop.engine.jobs.history import History, Story, same_bytes
from dynamop.engine.page import Page, Skip
from dynamop.engine.run import Run
from dynamop.engine.sinks.table import Swap, TableSink
from dynamop.model.keys import Key

LEFT_ALONE = "left alone, as someone has written it since"
_LAST_COPY = "left here, as someone has since written the key that it was moved from"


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


class MoveRestoreSink(RestoreSink):
    """Removes no copy whose item cannot go back, as it would then be in neither table."""

    def __init__(
        self, table: Table, undone: JobFolder, origins: History, source: Table, deleted: History
    ) -> None:
        super().__init__(table, undone)
        self._origins, self._source, self._deleted = origins, source, deleted

    def _deletions(self, item: bytes) -> Iterator[tuple[Key, Story]]:
        origins = self._origins.story(self.table.keys.read(item))
        for key in map(self._source.keys.read, filter(None, origins.ours if origins else ())):
            if (story := self._deleted.story(key)) and story.original:
                yield key, story

    async def write(self, page: Page) -> None:
        copies = [
            (at, key, story)
            for at, item in enumerate(page.items)
            if page.places[at].original is None
            for key, story in self._deletions(item)
        ]
        now = await self._source.get_many(list({key for _, key, _ in copies}))
        page.remove(
            {
                at: _LAST_COPY
                for at, key, story in copies
                if not (same_bytes(now.get(key), story.original) or story.is_ours(now.get(key)))
            }
        )
        await super().write(page)
