"""What the parts of a running pipeline share."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from dynamop.engine.jobs.checkpoint import Checkpoint, Reason
from dynamop.engine.jobs.folder import JobFolder
from dynamop.engine.jobs.journal import Journal
from dynamop.engine.workers import Workers

if TYPE_CHECKING:
    from dynamop.engine.steps.review import Reviewer


class Run:
    def __init__(
        self, folder: JobFolder, checkpoint: Checkpoint, workers: Workers, reviewer: "Reviewer | None"
    ) -> None:
        self.folder, self.checkpoint, self.reviewer = folder, checkpoint, reviewer
        self.is_resumed = checkpoint.runs > 0
        self.reason: Reason | None = None  # Why it is ending early.
        self.stopping = asyncio.Event()
        self.settled = asyncio.Event()  # Set while every page that the steps gave is committed.
        self.settled.set()
        self.workers = workers
        self.preview: list[bytes] = []  # The first items of a dry run.

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.folder.backup_path)

    def stop(self, reason: Reason = "interrupted") -> None:
        """Finish the pages in flight, and begin no more."""
        self.reason = self.reason or reason
        self.stopping.set()

    def close(self) -> None:
        self.workers.close()
        if "journal" in vars(self):
            self.journal.close()
