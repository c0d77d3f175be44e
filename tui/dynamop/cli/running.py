"""Running a job in the foreground: signals, the progress line, and what is said at its end."""

import asyncio
import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from dynamop.cli import flags
from dynamop.cli.progress import ProgressLine
from dynamop.cli.prompt import PromptReviewer, show_items
from dynamop.cli.terminal import Terminal, aligned, ask_for_code, emit, say
from dynamop.engine.jobs import report
from dynamop.engine.jobs.job import Job
from dynamop.engine.jobs.rejects import read_rejects
from dynamop.engine.plan import Plan, make_plan
from dynamop.engine.process import tune_for_bulk_work
from dynamop.engine.specs import Spec
from dynamop.engine.workspace import JOB_PATIENCE, Workspace
from dynamop.model.errors import ReaderGone, UsageError

T = TypeVar("T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_REJECTS_PRINTED = 5


def in_workspace(act: Callable[[Workspace], Awaitable[T]], patience: float = JOB_PATIENCE) -> T:
    async def main() -> T:
        async with Workspace(ask_for_code, patience) as workspace:
            return await act(workspace)

    tune_for_bulk_work()
    return asyncio.run(main())


def run_spec(spec: Spec, given: dict[str, Any]) -> int:
    return run_plan(lambda workspace: make_plan(workspace, spec), given, getattr(spec, "input", None) == "-")


def run_plan(
    planner: Callable[[Workspace], Awaitable[Plan]],
    given: dict[str, Any],
    reads_stdin: bool = False,
    question: str | None = None,
) -> int:
    """Plan, ask `question` if there is one, run, and give the exit code."""

    async def main(workspace: Workspace) -> int:
        plan = await planner(workspace)
        is_silent = getattr(plan.spec, "format", None) == "silent"
        terminal = Terminal(f"Will not {plan.title}") if question or plan.is_reviewed else None
        if terminal or (sys.stderr.isatty() and plan.is_recorded and not is_silent):
            (terminal.show if terminal else say)(aligned(plan.summary))
        for warning in () if is_silent else plan.warnings:
            say(warning)
        if terminal and question:
            interrupts.patient = False
            if (await terminal.ask(f"{question} [y/N] ") or "").lower() not in ("y", "yes"):
                say("Nothing was changed.")
                return 0
        progress = ProgressLine(not (is_silent or flags.inherited(given).get("no_progress")))
        job = Job(plan, PromptReviewer(terminal, plan, progress) if terminal and plan.is_reviewed else None)
        interrupts.hand_to(job, progress)
        async with progress.following(job):
            await job.wait()
        return _conclude(job, is_silent)

    interrupts = _Interrupts(patient=reads_stdin and not sys.stdin.isatty())
    return in_workspace(main)


class _Interrupts:
    """The first signal stops the job cleanly, and a second Ctrl-C exits at once."""

    def __init__(self, patient: bool) -> None:
        """`patient` keeps a signal for the job that is being planned, which has a pipe to drain."""
        self.patient, self._received = patient, False
        self._stop: Callable[[], object] | None = None
        self._resume = ""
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
            self._resume = f"Resume with: dynamop resume {job.folder.id}\n"
        if self._received:
            stop()

    def _handle(self, number: int, _: object) -> None:
        if (self._received and number == signal.SIGINT) or not (self._stop or self.patient):
            with contextlib.suppress(OSError):
                os.write(2, f"\n{self._resume}".encode())
            os._exit(130)
        self._received = True
        if self._stop:
            with contextlib.suppress(RuntimeError):  # The job has just ended.
                self._stop()


def _conclude(job: Job, is_silent: bool) -> int:
    checkpoint, folder, spec = job.checkpoint, job.folder, job.plan.spec
    counts, state = checkpoint.counts, checkpoint.state
    if not is_silent and job.run.preview and job.plan.tables and spec.command != "import":
        say(show_items(job.run.preview, job.plan.tables[0].schema, ProgressLine.width()))
    if (getattr(spec, "format", None) == "count" and state != "failed") or (
        spec.command == "count" and state == "done"
    ):
        emit(str(counts.written))
    began = counts.read or checkpoint.in_doubt or not job.error
    if not is_silent and job.plan.is_recorded and began:
        words = report.status_words(folder.record, state, checkpoint)
        label = f"Job {folder.id}, {job.plan.title}," if folder.id else job.plan.title.capitalize()
        say(f"{label} {words}: {report.outcome(folder.record, checkpoint)}.")
        say("\n".join([f"Took {report.consumption(checkpoint)}.", *report.remarks(checkpoint)]))
    if counts.rejected:
        for rejected in read_rejects(folder.rejects_path, _REJECTS_PRINTED):
            say(f"  {rejected}")
        say(
            f"All {counts.rejected:,} are in {folder.rejects_path}"
            if counts.rejected > 1
            else f"It is in {folder.rejects_path}"
        )
    if job.error:
        if os.environ.get("DEBUG") == "1":
            traceback.print_exception(job.error)
        say(str(job.error))
    if job.plan.is_recorded and not (isinstance(job.error, ReaderGone) and not began):
        if not isinstance(job.error, UsageError):
            for line in report.ways_to_resume(folder, state, checkpoint):
                say(line)
        if report.can_undo(folder, state) and not is_silent:
            say(f"Undo with: dynamop undo {folder.id}")
    if job.error:
        return 2 if isinstance(job.error, UsageError) else 1
    return 130 if checkpoint.reason == "interrupted" else 1 if counts.rejected else 0
