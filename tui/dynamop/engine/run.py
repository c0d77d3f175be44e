"""What the parts of a running pipeline share."""

import asyncio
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
        self.journals: dict[str, Journal] = {}

    def journal(self, name: str) -> Journal:
        if name not in self.journals:
            self.journals[name] = Journal(self.folder.path / name)
        return self.journals[name]

    def stop(self, reason: Reason = "interrupted") -> None:
        """Finish the pages in flight, and begin no more."""
        self.reason = self.reason or reason
        self.stopping.set()

    def close(self) -> None:
        self.workers.close()
        for journal in self.journals.values():
            journal.close()
