"""Ctrl-C, SIGTERM and SIGHUP during a foreground job."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable

from dynamop.cli.progress import ProgressLine
from dynamop.engine.jobs import report
from dynamop.engine.jobs.job import Job

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupts:
    """The first signal stops the job cleanly, and a second Ctrl-C exits at once."""

    def __init__(self, patient: bool) -> None:
        """`patient` keeps a signal for the job that is being planned, which has a pipe to drain."""
        self.patient, self._received = patient, False
        self._stop: Callable[[], object] | None = None
        self._last_words = ""
        for number in _SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # As under nohup.
                signal.signal(number, self._handle)

    def hand_to(self, job: Job, progress: ProgressLine) -> None:
        loop = asyncio.get_running_loop()

        def stop() -> None:
            progress.is_stopping = True
            job.stop()

        self._stop = lambda: loop.call_soon_threadsafe(stop)
        if report.can_resume(job.folder, "stopped"):
            self._last_words = f"Resume with: dynamop resume {job.folder.id}\n"
        elif job.plan.pipeline.drains:
            self._last_words = f"{report.NOT_DRAINED}\n"
        if self._received:
            stop()

    def _handle(self, number: int, _: object) -> None:
        if (self._received and number == signal.SIGINT) or not (self._stop or self.patient):
            with contextlib.suppress(OSError):
                os.write(2, f"\n{self._last_words}".encode())
            os._exit(130)
        self._received = True
        if self._stop:
            with contextlib.suppress(RuntimeError):  # The job has just ended.
                self._stop()
