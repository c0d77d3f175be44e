"""A job: a plan being carried out, with a handle to watch it and to stop it."""

import asyncio
import contextlib
import copy
import math
import shutil
import time
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from dynamop.engine.jobs.report import outcome
from dynamop.engine.jobs.speedometer import Speedometer
from dynamop.engine.pipeline.run import Run
from dynamop.engine.pipeline.runner import Runner
from dynamop.engine.pipeline.window import Window
from dynamop.engine.pipeline.workers import Workers
from dynamop.engine.planning.plan import Plan
from dynamop.engine.storage.checkpoint import Checkpoint, Reason
from dynamop.engine.storage.folder import RESULTS, Control, JobFolder, JobRecord
from dynamop.model.errors import DynamopError, ReaderGone, explained
from dynamop.model.rate import Rate, parse_rate

if TYPE_CHECKING:
    from dynamop.engine.cluster.coordinator import Coordinator
    from dynamop.engine.steps.review import Reviewer

_TICK_SECONDS = 0.25


def folder_for(plan: Plan) -> JobFolder:
    """The plan's job folder, made if it is a new job, and locked."""
    if plan.folder:
        plan.folder.lock()
        return plan.folder
    spec, store = plan.spec, plan.workspace.jobs
    if plan.tables:
        spec = replace(spec, connection=plan.tables[0].transport.endpoint.resolved)
    record = JobRecord(
        spec=spec,  # type: ignore[arg-type]
        title=plan.title,
        done_verb=plan.done_verb,
        created=time.time(),
        identities=plan.identities,
        changed=plan.changed,
        also_changed=plan.also_changed,
        is_reviewed=plan.is_reviewed,
        can_resume=plan.pipeline.source.can_resume,
        hides_cursor=plan.hides_cursor,
    )
    if plan.is_recorded:
        try:
            folder = store.create()
            folder.save_record(record)
            return folder
        except DynamopError:
            if plan.needs_folder:
                raise
    folder = store.create_temporary()
    folder.record = record
    return folder


class Job:
    def __init__(self, plan: Plan, reviewer: "Reviewer | None" = None, share: float = 1) -> None:
        """`share` is the part of the rate that one task of a cluster may take."""
        self.plan, self.checkpoint, self.share = plan, plan.checkpoint, share
        self.folder = folder_for(plan)
        self.run = Run(self.folder, self.checkpoint, Workers(plan.pipeline.changes_table), reviewer)
        self.error: DynamopError | None = None
        self._window = Window(self._first_window(), plan.fewest_in_flight)
        self._runner = self._new_runner()
        self._speedometer = Speedometer(self.checkpoint)
        self._control = Control()
        self._saved: object = None

    def _new_runner(self) -> "Runner | Coordinator":
        if self.plan.spec.cluster:
            from dynamop.engine.cluster.coordinator import Coordinator

            return Coordinator(self.plan, self.run)
        return Runner(self.plan.pipeline, self.run, self._window, self.plan.spec.limit)

    def _first_window(self) -> float | None:
        if not self.plan.pipeline.changes_table:
            return None
        in_a_second = (
            (table.pacer.writes.table.rate or table.pacer.capacity.write)
            / math.ceil(table.mean_item_bytes / 1024)
            for table in self.plan.tables
        )
        return min([1000, *(max(1, items * self.share) for items in in_a_second)])

    def stop(self, reason: Reason = "interrupted") -> None:
        self.run.stop(reason)
        for table in () if self.plan.pipeline.source.drains else self.plan.tables:
            table.pacer.stop_waiting()

    def set_rate(self, rate: Rate) -> None:
        self.checkpoint.rate = str(rate)
        self._window.rate.rate = rate.amount * self.share if rate.unit == "" else None
        for table in self.plan.tables:
            table.pacer.share = self.share
            table.pacer.set_rate(rate)

    async def repay(self) -> None:
        """Wait out what the last pages overdrew, as the next task begins with a full allowance."""
        sides = [side for table in self.plan.tables for side in (table.pacer.reads, table.pacer.writes)]
        buckets = [self._window.rate, *(side.table for side in sides)]
        while not self.run.stopping.is_set() and (delay := max(bucket.delay() for bucket in buckets)):
            await asyncio.sleep(min(delay, _TICK_SECONDS))

    async def wait(self, keep_lock: bool = False) -> Checkpoint:
        """Run to the end. It ends once, as done, stopped or failed, and a failure is left in `error`."""
        checkpoint = self.checkpoint
        checkpoint.needs_recount |= self.run.is_resumed and checkpoint.state in ("running", "failed")
        checkpoint.state, checkpoint.reason, checkpoint.error, checkpoint.in_doubt = "running", None, None, 0
        checkpoint.runs += 1
        checkpoint.usage.carrier = None
        self.folder.log(f"{'Resumed' if self.run.is_resumed else 'Started'}: {self.plan.title}")
        try:
            await self._move()
        except Exception as error:
            self.error = explained(error)
        finally:
            self.plan.discard()
            self.run.close()
        self._end()
        if not keep_lock:
            self.folder.unlock()
        if self.folder.id is None and not checkpoint.counts.rejected:
            shutil.rmtree(self.folder.path, ignore_errors=True)
        return checkpoint

    async def _move(self) -> None:
        complete, start = False, None
        self.set_rate(self.plan.rate_in_force)
        try:
            try:
                await self._runner.open()
                start = copy.deepcopy(self.checkpoint)
                await self._save()
                await self._move_while_ticking()
                complete = self.run.reason in (None, "limit")
            finally:
                await self._runner.close(complete)
        except ReaderGone:
            # Nobody can tell how much of this run was read, so the cursor claims none of it.
            if start and not self.plan.pipeline.changes_table:
                for name in ("cursor", "sink_states", "counts", "progress"):
                    setattr(self.checkpoint, name, getattr(start, name))
            raise

    async def _move_while_ticking(self) -> None:
        ended = asyncio.Event()
        ticking = asyncio.create_task(self._tick(ended))
        try:
            await self._runner.move()
        finally:
            ended.set()
            await ticking

    async def _tick(self, ended: asyncio.Event) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), _TICK_SECONDS)
                return None
            try:
                self._obey(self.folder.control())
                self._speedometer.update()
                await self._save()
            except Exception as error:
                return self._runner.fail(error)

    def _obey(self, control: Control) -> None:
        if control.stop:
            self.stop()
        if control.rate and control.rate != self._control.rate:
            self.set_rate(parse_rate(control.rate))
            self.folder.log(f"Rate set to {control.rate}")
        self._control = control

    async def _save(self) -> None:
        checkpoint = self.checkpoint
        news = (checkpoint.cursor, checkpoint.progress, checkpoint.rate, copy.copy(checkpoint.usage))
        if self.folder.id is None or news == self._saved:
            return
        self._saved, encoded = news, msgspec.json.encode(checkpoint)

        def save() -> None:
            self._runner.sync()
            self.folder.save_checkpoint(encoded)

        await asyncio.to_thread(save)

    def _end(self) -> None:
        checkpoint = self.checkpoint
        self._speedometer.update()
        checkpoint.reason = None if self.error else self.run.reason
        checkpoint.state = "failed" if self.error else "stopped" if checkpoint.reason else "done"
        checkpoint.error = (
            (self.error.problem, self.error.cause, self.error.next_step) if self.error else None
        )
        try:
            (self.folder.path / "control.json").unlink(missing_ok=True)
            self.folder.save_checkpoint(msgspec.json.encode(checkpoint))
            if checkpoint.state == "done":
                (self.folder.path / RESULTS).unlink(missing_ok=True)
        except (DynamopError, OSError) as error:
            # The checkpoint before it is still true, so the job can be resumed from there.
            self.error, checkpoint.state = self.error or explained(error), "failed"
        self.folder.log(f"{checkpoint.state.capitalize()}: {outcome(self.folder.record, checkpoint)}")
        if self.error:
            self.folder.log(str(self.error))
