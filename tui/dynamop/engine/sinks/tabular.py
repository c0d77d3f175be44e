"""Writing CSV, TSV, xlsx, Parquet and Arrow."""

import asyncio
import importlib.util
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial
from typing import Any

from dynamop.engine.jobs.store import JobStore
from dynamop.engine.page import Page
from dynamop.engine.process import release_freed_memory
from dynamop.engine.run import Run
from dynamop.engine.sinks.staged import StagedSink
from dynamop.engine.spool import Render, through_spool
from dynamop.files.census import (
    MAX_XLSX_ROWS,
    Census,
    Columns,
    QueryOrder,
    Tally,
    add_census,
    spool_page,
    take_census,
)
from dynamop.files.columns import ColumnTyping
from dynamop.files.formats import open_reader
from dynamop.files.json_writer import LAYOUTS
from dynamop.files.options import ReadOptions, WriteOptions, listed_names
from dynamop.files.records import convert_all
from dynamop.files.stores import Store
from dynamop.files.tabular import EXTRAS, open_writer
from dynamop.model.errors import DynamopError, missing_extra


class TabularSink(StagedSink):
    order = QueryOrder()

    def __init__(
        self,
        path: str,
        store: Store,
        options: WriteOptions,
        keys: tuple[str, ...],
        jobs: JobStore,
        appends: bool,
    ) -> None:
        """`options.format` must be given."""
        super().__init__(path, store, LAYOUTS["jsonl"], jobs, appends)
        self._format, self._is_raw, self._keys = str(options.format), options.raw_cells, keys
        self._only = listed_names(options.columns)
        self.spool_ending = ""
        self._census: Census = {}
        self._rows = 0
        self._written: dict[int, tuple[bytes, Census]] = {}
        # Said now, rather than after the whole table is read. The library is large, so it is loaded then.
        if (extra := EXTRAS.get(self._format)) and not importlib.util.find_spec(extra[0]):
            raise missing_extra(*extra)

    async def open(self, run: Run, mark: Any) -> None:
        await super().open(run, mark)
        async for lines, census in self._through_spool(partial(take_census, only=self._only)):
            add_census(self._census, census)
            self._rows += lines

    def take_back(self) -> None:
        typing = ColumnTyping(ReadOptions(self._format), None)
        with (
            closing(open_reader(self.path, typing, self.store)) as reader,
            open(self.spool_path, "wb") as spool,
        ):
            for batch in reader.batches():
                items, causes = convert_all(reader.convert, batch.records)
                for at, cause in causes.items():
                    where = f"line {batch.places[at][1]}: {cause}"
                    raise DynamopError(
                        f"Cannot add to {self.path}", where, "Use dynamop resume, or another file"
                    )
                spool.write(LAYOUTS["jsonl"].encode(items) if items else b"")

    async def write(self, page: Page) -> None:
        if page.items:
            size, is_xlsx = sum(map(len, page.items)), self._format == "xlsx"
            data, census, causes = await self.run.workers.call(
                size, spool_page, page.items, self._only, is_xlsx
            )
            page.remove(causes)
            self._written[id(page)] = data, census

    async def commit(self, page: Page) -> None:
        data, census = self._written.pop(id(page), (b"", {}))
        rows = data.count(b"\n") if self._format == "xlsx" else 0
        if self._format == "xlsx" and self._rows + rows > MAX_XLSX_ROWS:
            cause = f"a sheet holds {MAX_XLSX_ROWS:,} items"
            raise DynamopError(self.problem, cause, "Export CSV, or go on into another file with --start-key")
        add_census(self._census, census)
        await self.spool.add(data)
        self._rows += rows

    def _columns(self) -> Columns:
        # A Scan's order is arbitrary, while a file's is its author's.
        others = sorted(self._census) if self._keys else self._census
        keys = [key for key in self._keys if key in self._census or not self._census]
        names = self._only or dict.fromkeys([*keys, *self.order.among(self._census), *others])
        return [(name, self._census.get(name, Tally("S"))) for name in names]

    async def fill(self, draft: str) -> None:
        release_freed_memory()
        with open(draft, "wb") as file:
            writer = open_writer(self._format, file, self._columns(), self._is_raw, self.is_zipped)
            async for _, rendered in self._through_spool(writer.render):
                await asyncio.to_thread(writer.write, rendered)
            await asyncio.to_thread(writer.close)

    def _through_spool(self, function: Render) -> AsyncIterator[tuple[int, Any]]:
        return through_spool(self.spool_path, function, self.run.workers, len(self._census))
