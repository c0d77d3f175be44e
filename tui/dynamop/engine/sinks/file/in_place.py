"""Writing a file that is also the input. It stays as it is until its replacement is complete."""

import os
import shutil
from typing import Any

from dynamop.engine.pipeline.parts import Sink
from dynamop.engine.pipeline.run import Run
from dynamop.engine.sinks.wrapped import WrappedSink
from dynamop.files.io.output import previous_name
from dynamop.model.errors import os_errors


def draft_of(path: str) -> str:
    """The draft's path. It keeps the file's extension, which picks the format."""
    return os.path.join(os.path.dirname(os.path.realpath(path)), f".dynamop-partial.{os.path.basename(path)}")


class InPlaceSink(WrappedSink):
    def __init__(self, sink: Sink, path: str) -> None:
        """`sink` writes the draft."""
        super().__init__(sink)
        self._draft, self._path = draft_of(path), os.path.realpath(path)

    async def open(self, run: Run, saved: Any) -> None:
        self._run = run
        with os_errors(f"Cannot write {self._draft}"):  # A private file's draft is private from the start.
            os.close(os.open(self._draft, os.O_CREAT | os.O_WRONLY, 0o600))
        await self.sink.open(run, saved)

    async def close(self, complete: bool) -> None:
        await self.sink.close(complete)
        counts = self._run.checkpoint.counts
        if not complete or self._run.reason:
            return
        with os_errors(f"Cannot write {self._path}"):
            if counts.rejected and not counts.written:
                os.unlink(self._draft)
                return
            shutil.copymode(self._path, self._draft)
            if counts.rejected or (counts.read and not counts.written):
                kept = shutil.copy2(self._path, previous_name(self._path, os.path.lexists))
                counts.note(
                    f"did not come through, so the input is kept as {kept}", counts.rejected or counts.read
                )
            os.replace(self._draft, self._path)
