"""Several outputs that share one read. Each is offered every item, whatever another made of it.

An item counts as rejected if any output rejected it, as skipped if all skipped it, and else as written.
"""

import asyncio
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from dynamop.engine.pipeline.page import Counts, Page, Skip
from dynamop.engine.pipeline.parts import Sink
from dynamop.engine.pipeline.run import Run
from dynamop.engine.sinks.file.staged import StagedSink
from dynamop.engine.sinks.wrapped import WrappedSink


class Branches(Sink):
    """The last sink of its pipeline. It judges each item, and ends what all the outputs must end together."""

    acts_only_on_commit = True

    def __init__(self) -> None:
        self.names: list[str] = []
        self.is_whole = True  # No output has failed to close.
        self.on_done: Callable[[Run], None] | None = None  # Called once every output has all the items.
        self._sinks: list[Sink] = []
        self._copies: dict[int, list[Page]] = {}
        self._is_saved = False
        self.run: Run

    def add(self, name: str, sinks: list[Sink]) -> None:
        for sink in sinks:
            if isinstance(sink, StagedSink):
                sink.keeps_buffer = True  # A later output may yet fail, and the job be resumed.
            self._sinks.append(_Branch(sink, self, len(self.names)))
        self.names.append(name)

    @property
    def sinks(self) -> list[Sink]:
        return [*self._sinks, self]

    async def open(self, run: Run, saved: Any) -> None:
        self.run = run

    def copy_of(self, page: Page, branch: int) -> Page:
        """Its places are positions in the page, which tell what became of each item."""
        if id(page) not in self._copies:
            places = list(range(len(page.items)))
            self._copies[id(page)] = [
                replace(page, places=places, counts=Counts(), rejects=[], changed=[]) for _ in self.names
            ]
        return self._copies[id(page)][branch]

    def forget(self, page: Page, sink: Sink) -> None:
        if sink is self._sinks[0]:  # Which commits last.
            del self._copies[id(page)]

    async def write(self, page: Page) -> None:
        copies = [self.copy_of(page, branch) for branch in range(len(self.names))]
        causes: dict[int, list[str]] = {}
        for name, copy in zip(self.names, copies, strict=True):
            page.counts.add(Counts(notes=copy.counts.notes, uncertain=copy.counts.uncertain))
            page.changed += copy.changed
            for reject in copy.rejects:
                causes.setdefault(reject.place, []).append(f"{name}: " * (len(copies) > 1) + reject.cause)
        outcomes: dict[int, Skip | str] = {at: "; ".join(each) for at, each in causes.items()}
        if all(copy.counts.skipped for copy in copies):
            unwritten = set(range(len(page.items))).difference(outcomes, *(copy.places for copy in copies))
            reasons = Counter(copies[0].counts.skipped).elements()
            outcomes |= zip(unwritten, map(Skip, reasons), strict=False)
        page.remove(outcomes)

    async def save_checkpoint(self) -> None:
        """Before any output is finished, so that a resumed job never offers it an item again."""
        if not self._is_saved:
            self._is_saved = True
            for sink in self._sinks:
                await asyncio.to_thread(sink.sync)
            self.run.folder.save_checkpoint(msgspec.json.encode(self.run.checkpoint))

    async def close(self, complete: bool) -> None:
        run = self.run
        is_done = complete and self.is_whole and run.reason is None
        if is_done and self.on_done:
            self.on_done(run)
        if is_done or not run.folder.record.can_resume:
            for path in run.folder.path.glob("spool-*"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


class _Branch(WrappedSink):
    def __init__(self, sink: Sink, branches: Branches, number: int) -> None:
        super().__init__(sink)
        self._branches, self._number, self.acts_only_on_commit = branches, number, sink.acts_only_on_commit

    async def write(self, page: Page) -> None:
        await self.sink.write(self._branches.copy_of(page, self._number))

    async def commit(self, page: Page) -> None:
        await self.sink.commit(self._branches.copy_of(page, self._number))
        self._branches.forget(page, self)

    async def close(self, complete: bool) -> None:
        branches = self._branches
        complete, branches.is_whole = complete and branches.is_whole, False
        if complete:
            await branches.save_checkpoint()
        await self.sink.close(complete)
        branches.is_whole = complete and branches.run.reason != "interrupted"
