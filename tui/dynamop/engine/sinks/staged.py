"""Outputs that cannot be written a page at a time: S3 objects, and formats whose header needs every item.

Pages go to a spool in the job's folder, which is what the checkpoint vouches for. However the job
ends, the output is then made from the spool.
"""

import asyncio
import contextlib
import os
import shutil
import zlib
from typing import Any

import msgspec

from dynamop.engine.jobs.store import JobStore
from dynamop.engine.page import Page
from dynamop.engine.pipeline import Sink
from dynamop.engine.run import Run
from dynamop.engine.sinks.file import FileMark, FileSink, unfinished_output
from dynamop.files.json_writer import Layout
from dynamop.files.output import Output, OutputMark
from dynamop.files.publishing import new_draft, publish
from dynamop.files.stores import CHUNK_BYTES, Store, is_s3, is_stream
from dynamop.model.errors import DynamopError, os_errors


class StagedMark(msgspec.Struct):
    output: OutputMark
    spool: FileMark | None = None
    is_unpublished: bool = True  # The spool has items that the output lacks.


class StagedSink(Sink):
    """By itself it uploads the spool as it is."""

    state_name = "file"
    acts_only_on_commit = True
    keeps_spool = False  # Then something else removes it, once the job is done.

    def __init__(self, path: str, store: Store, layout: Layout, jobs: JobStore, appends: bool) -> None:
        self.is_stream, self.is_zipped = is_stream(path), path.lower().endswith(".gz")
        self.path = path if self.is_stream or is_s3(path) else os.path.realpath(path)
        self.store, self.problem = store, f"Cannot write {'stdout' if path == '-' else path}"
        self._layout, self._jobs, self._appends = layout, jobs, appends and not self.is_stream
        self.spool_ending = ".gz" if self.is_zipped else ""

    async def open(self, run: Run, mark: Any) -> None:
        self.run = run
        self.spool_path = str(
            run.folder.path / f"spool-{zlib.crc32(os.fsencode(self.path)):08x}{self.spool_ending}"
        )
        self.spool = FileSink(self.spool_path, self._layout, None, appends=True)
        if mark:
            self._mark = msgspec.convert(mark, StagedMark)
        else:
            earlier = None if self.is_stream else unfinished_output(self._jobs, self.path, self._appends)
            self._mark = StagedMark(earlier or OutputMark(self.path, -1, 0, ()))
        if not mark or (self.is_stream and not self._mark.is_unpublished):
            self._mark.spool = None
            with os_errors(f"Cannot write {self.spool_path}"):
                open(self.spool_path, "wb").close()
                if self._appends and await asyncio.to_thread(self.store.is_file, self.path):
                    await asyncio.to_thread(self.take_back)
        await self.spool.open(run, msgspec.to_builtins(self._mark.spool))

    def take_back(self) -> None:
        """Start the spool with what the output holds."""
        with self.store.open(self.path)[0] as existing, open(self.spool_path, "wb") as spool:
            shutil.copyfileobj(existing, spool, CHUNK_BYTES)

    async def fill(self, draft: str) -> None:
        os.unlink(draft)
        os.link(self.spool_path, draft)

    async def write(self, page: Page) -> None:
        await self.spool.write(page)

    async def commit(self, page: Page) -> None:
        await self.spool.commit(page)

    def mark(self) -> StagedMark:
        self._mark = StagedMark(self._mark.output, self.spool.mark())
        return self._mark

    def sync(self) -> None:
        self.spool.sync()

    async def close(self, complete: bool) -> None:
        await self.spool.close(complete)
        mark = self._mark  # The checkpoint holds this very object, and is saved once more.
        if complete or (mark.spool and mark.spool.has_items):
            try:
                with os_errors(self.problem):
                    await self._publish(complete)
            except Exception:  # Only `resume` has the spool, so a cursor would skip its items.
                folder = self.run.folder
                folder.record = msgspec.structs.replace(folder.record, hides_cursor=True)
                with contextlib.suppress(DynamopError):
                    folder.save_record(folder.record)
                raise
        mark.is_unpublished = False
        if complete and self.run.reason is None and not self.keeps_spool:
            os.unlink(self.spool_path)

    async def _publish(self, complete: bool) -> None:
        scratch = f"{self.spool_path}.draft"
        draft = new_draft(self.spool_path if self.is_stream else self.path, scratch)
        try:
            await self.fill(draft)
            if self.is_stream:
                await asyncio.to_thread(self._pour, draft)
            else:
                arguments = (self.store, draft, self._mark.output, complete, self._appends)
                self._mark.output = await asyncio.to_thread(publish, *arguments)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)

    def _pour(self, draft: str) -> None:
        output = Output(self.path)
        output.append(None)
        try:
            with open(draft, "rb") as file:
                while lines := file.readlines(CHUNK_BYTES):  # Whole characters, for a terminal.
                    output.write(b"".join(lines))
        finally:
            output.close(complete=True)
