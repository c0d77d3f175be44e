"""The sources of --sql, each made into a view that DuckDB can read."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec
import orjson

from dynamop.dynamo.pacing import Bucket
from dynamop.engine.databases.duck import Duck, parquet_scan, write_parquet
from dynamop.engine.page import Counts, Page
from dynamop.engine.pipeline import Pages, Source
from dynamop.engine.process import release_freed_memory
from dynamop.engine.sources.results import SavedSource
from dynamop.engine.sources.wrapped import WrappedSource
from dynamop.engine.spool import RowSpool, spooled
from dynamop.files.arrow_files import convert, is_parquet
from dynamop.files.census import Census, Tally
from dynamop.model.errors import DynamopError
from dynamop.model.rate import parse_rate

if TYPE_CHECKING:
    from dynamop.engine.run import Run


class _Cursor(msgspec.Struct):
    spooled: int
    at: msgspec.Raw


def inner_cursor(cursor: str | None) -> tuple[int, str | None]:
    """The size of an input's spool, and its source's own cursor."""
    parsed = cursor and msgspec.json.decode(cursor, type=_Cursor)
    return (parsed.spooled, bytes(parsed.at).decode()) if parsed else (0, None)


class SqlInput(WrappedSource):
    """Its pages carry only a position and rejects: what a job counts as read is the query's rows."""

    def __init__(
        self,
        source: Source,
        alias: str,
        number: int,
        spooled: int,
        keys: tuple[str, ...],
        sample: Callable[[], Awaitable[list[bytes]]],
    ) -> None:
        """`sample` gives items from outside the selection."""
        super().__init__(source)
        self.alias, self.start, self._number, self._keys = alias, (spooled, source.start), number, keys
        self._file = source if isinstance(source, SavedSource) and not source.as_items else None
        self._spool: RowSpool | None = None
        self._sample = sample
        self.column_names: Callable[[], list[str]] = list  # A query's, whatever its rows hold.
        self._unseen: Census = {}

    def cursor(self, position: tuple[int, Any]) -> str:
        at = orjson.Fragment(self.source.cursor(position[1]))
        return orjson.dumps({"spooled": position[0], "at": at}).decode()

    def spool_path(self, run: "Run") -> str:
        return str(run.folder.path / f"spool-input-{self._number}")

    async def pages(self, run: "Run") -> Pages:
        if self._file:
            return
        spool = self._spool = RowSpool(self.spool_path(run), run.workers, self._keys)
        await spool.open(self.start[0])
        pace = Bucket()
        encoding: deque[tuple[Page, asyncio.Task[tuple[bytes, Census]]]] = deque()
        try:
            async with aclosing(self.source.pages(run)) as pages:
                async for page in pages:
                    rate = parse_rate(run.checkpoint.rate or "max")
                    pace.rate = rate.amount if rate.unit == "" else None
                    await pace.take(len(page.items))
                    encoding.append((page, asyncio.create_task(spool.encode(page.items))))
                    while len(encoding) > (0 if pace.rate else run.workers.count):
                        yield await self._spooled(spool, *encoding.popleft())
            while encoding:
                yield await self._spooled(spool, *encoding.popleft())
        finally:
            for _, task in encoding:
                task.cancel()

    async def _spooled(self, spool: RowSpool, page: Page, encoded: Awaitable[tuple[bytes, Census]]) -> Page:
        spool.add(len(page.items), *await encoded)
        await asyncio.to_thread(spool.sync)
        counts = Counts(read=len(page.rejects), scanned=page.counts.scanned, notes=page.counts.notes)
        counts.note(f"of {self.alias} went into the query", len(page.items))
        return Page([], [], (spool.size, page.position), page.progress, counts, rejects=page.rejects)

    async def finish(self, run: "Run") -> None:
        self._parquet = f"{self.spool_path(run)}.parquet"
        if self.is_empty:
            run.checkpoint.counts.notes[f"of {self.alias} went into the query"] = 0
        if self._file:
            await self._file.make(run)
        elif self._spool is None:  # An earlier run read it.
            self._spool = RowSpool(self.spool_path(run), run.workers, self._keys)
            await self._spool.open(None)

    @property
    def is_empty(self) -> bool:
        return bool(self._spool and not self._spool.rows)

    async def widen(self) -> bool:
        """Add empty columns for attributes that only other items of the source have, if there are any."""
        if self._spool:
            known = {name.lower() for name, tally in self._spool.census.items() if tally.kind != "NULL"}
            for name, tally in spooled(await self._sample())[1].items():
                if name.lower() not in known and name.isprintable():
                    known.add(name.lower())
                    self._unseen[name] = tally
        return bool(self._unseen)

    def view(self, duck: Duck) -> str:
        """Blocks."""
        if self._file:
            path = self._file.path
            if not is_parquet(path):
                convert(path, path := self._parquet, to_parquet=True)
            return f"SELECT {self._file.select} FROM {parquet_scan(path)}"

        assert self._spool
        release_freed_memory()
        columns = list((dict(self._spool.columns(self.column_names())) | self._unseen).items())
        columns = columns or [("item", Tally("NULL"))]
        try:
            duck.check_names(name for name, _ in columns)
        except DynamopError as error:
            error.next_step = f"Export {self.alias} with --rename first, and query that file"
            raise
        select = write_parquet(
            self._parquet, columns, partial(self._spool.rendered, duck.check_not_stopped), leaves_untyped=True
        )
        return f"SELECT {select} FROM {parquet_scan(self._parquet)}"
