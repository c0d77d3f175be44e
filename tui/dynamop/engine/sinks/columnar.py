"""Parquet or Arrow made from another such file, in Arrow batches, with no row becoming an item."""

import asyncio
import shutil
from collections.abc import Callable

from dynamop.engine.jobs.store import JobStore
from dynamop.engine.sinks.staged import StagedSink
from dynamop.files.arrow_files import convert, is_parquet
from dynamop.files.json_writer import LAYOUTS
from dynamop.files.stores import Store


class ColumnarSink(StagedSink):
    def __init__(self, path: str, store: Store, jobs: JobStore, name: str, source: Callable[[], str]) -> None:
        super().__init__(path, store, LAYOUTS["jsonl"], jobs, appends=False)
        self._to_parquet, self._source = name == "parquet", source

    async def fill(self, draft: str) -> None:
        source = self._source()
        if self._to_parquet and is_parquet(source):
            await asyncio.to_thread(shutil.copyfile, source, draft)
        else:
            await asyncio.to_thread(convert, source, draft, self._to_parquet)
