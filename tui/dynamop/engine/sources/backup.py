"""A job's backup, a key at a time, for undoing it."""

import asyncio
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Pages, Source
from dynamop.engine.storage.history import History, Story
from dynamop.model.counts import Counts
from dynamop.model.cursor import bad_cursor, parse_cursor

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run

_PAGE_BYTES = 500_000


class BackupSource(Source):
    """Each page's places are Stories."""

    def __init__(self, history: History, cursor: str | None) -> None:
        after = parse_cursor(cursor).get("$after") if cursor else ""
        if not isinstance(after, str) or not re.fullmatch("(?:[0-9a-f]{32})?", after):
            raise bad_cursor("it is not an undo's cursor")
        self.history, self.start = history, bytes.fromhex(after)

    def cursor(self, position: bytes) -> str:
        return f'{{"$after":"{position.hex()}"}}'

    def close(self) -> None:
        self.history.close()

    async def pages(self, run: "Run") -> Pages:
        stories, position = self.history.stories(self.start), self.start
        while batch := _take(stories):
            items = [next(filter(None, (story.original, *reversed(story.ours)))) for story in batch]
            before, position = (_fraction(position),), batch[-1].digest
            yield Page(
                items, batch, position, (_fraction(position),), Counts(read=len(batch)), _after, before
            )
            await asyncio.sleep(0)
        yield Page([], [], position, (1.0,), Counts(), is_last=True)


def _take(stories: Iterator[Story]) -> list[Story]:
    batch, size = [], 0
    for story in stories:
        batch.append(story)
        size += sum(len(item) for item in (story.original, *story.ours) if item)
        if size > _PAGE_BYTES:
            break
    return batch


def _after(story: Story) -> bytes:
    return story.digest


def _fraction(digest: bytes) -> float:
    return int.from_bytes(digest[:4]) / 2**32
