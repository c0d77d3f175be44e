"""Several sources, one after another, each with sinks of its own."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import orjson

from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Pages, Sink, Source
from dynamop.engine.sinks.wrapped import WrappedSink
from dynamop.model.cursor import bad_cursor

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run


class _Cursor(msgspec.Struct, rename={"part": "$part", "at": "$at"}):
    part: int
    at: msgspec.Raw


def part_cursors(cursor: str | None, parts: int) -> tuple[int, list[str | None]]:
    """The part that a chain goes on with, and the cursor for each part's source."""
    cursors: list[str | None] = [None] * parts
    if not cursor or parts == 1:
        return 0, [cursor, *cursors[1:]]
    try:
        parsed = msgspec.json.decode(cursor, type=_Cursor)
        cursors[parsed.part] = bytes(parsed.at).decode()
    except (msgspec.DecodeError, IndexError):
        raise bad_cursor('this job\'s cursor looks like {"$part":0,"$at":…}') from None
    return parsed.part, cursors


class Chain(Source):
    """A part begins only once all of the one before it is committed."""

    def __init__(self, sources: list[Source], first: int) -> None:
        self.sources, self.start = sources, (first, sources[first].start)
        self.can_resume = all(source.can_resume for source in sources)

    def cursor(self, position: tuple[int, Any]) -> str:
        part, at = position
        inner = self.sources[part].cursor(at)
        if len(self.sources) == 1:
            return inner
        return orjson.dumps({"$part": part, "$at": orjson.Fragment(inner)}).decode()

    def name_of(self, position: tuple[int, Any], place: Any) -> str:
        return f"{position[0]}/{self.sources[position[0]].name_of(position[1], place)}"

    def close(self) -> None:
        for source in self.sources:
            source.close()

    async def pages(self, run: "Run") -> Pages:
        count = len(self.sources)
        for part in range(self.start[0], count):
            await run.settled.wait()
            async with aclosing(self.sources[part].pages(run)) as pages:
                async for page in pages:
                    page.position, page.is_last = (part, page.position), page.is_last and part == count - 1
                    page.progress, page.progress_before = (
                        ((part + sum(shares) / max(1, len(shares))) / count,)
                        for shares in (page.progress, page.progress_before)
                    )
                    page.locate = page.locate and partial(_locate, part, page.locate)
                    yield page


def _locate(part: int, locate: Callable[[Any], Any], place: Any) -> tuple[int, Any]:
    return part, locate(place)


class ForPart(WrappedSink):
    """A sink that sees only the pages of one part of a chain."""

    def __init__(self, part: int, sink: Sink) -> None:
        super().__init__(sink)
        self._part = part

    async def write(self, page: Page) -> None:
        if page.position[0] == self._part:
            await self.sink.write(page)

    async def commit(self, page: Page) -> None:
        if page.position[0] == self._part:
            await self.sink.commit(page)
