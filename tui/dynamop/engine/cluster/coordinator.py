"""A job's side on the client. It stands where the runner would, and moves the checkpoint after tasks."""

import asyncio
import contextlib
import copy
import os
import secrets
from functools import partial

import msgspec

from dynamop.engine.cluster.backups import check_reachable, gather
from dynamop.engine.cluster.connection import connected
from dynamop.engine.cluster.ledger import Ledger
from dynamop.engine.cluster.messages import MARKER, Findings, Outcome, Survey, mailbox
from dynamop.engine.cluster.planning import parts_sink
from dynamop.engine.cluster.round import Accept, Round
from dynamop.engine.cluster.shares import Shares, share_count, survey_for
from dynamop.engine.cluster.survey import KeyCensus, hold_of
from dynamop.engine.jobs.folder import write_atomically
from dynamop.engine.jobs.rejects import LISTS, cut_list
from dynamop.engine.plan import Plan
from dynamop.engine.run import Run
from dynamop.engine.stores import store_for
from dynamop.files.shelf import Shelf
from dynamop.files.stores import is_s3
from dynamop.model.errors import os_errors

_IN_THE_JOB_FOLDER = "shared"


class Coordinator:
    def __init__(self, plan: Plan, run: Run) -> None:
        self._plan, self._run, self._parts = plan, run, parts_sink(plan)
        self._closing = contextlib.AsyncExitStack()
        self._round: Round | None = None
        self._spent = copy.copy(run.checkpoint.usage)  # By earlier runs, and by tasks that have ended.

    async def open(self) -> None:
        plan, run, marks = self._plan, self._run, self._run.checkpoint.marks.get("cluster")
        self._client = await self._closing.enter_async_context(connected(plan.spec, run.folder.path))
        if marks:
            self._ledger = msgspec.convert(marks, Ledger, str_keys=True)
        else:
            workers = sum((await self._client.nthreads()).values())
            self._ledger = Ledger(secrets.token_hex(8), share_count(plan, workers))
        self._closing.push_async_callback(self._hang_up)
        self._shared = self._shared_folder()
        await asyncio.to_thread(self._prepare_storage, is_new=not marks)
        self._shares = Shares(plan, run, self._ledger, self._shared.path)
        run.checkpoint.marks = {"cluster": self._ledger}
        self._show()

    def _shared_folder(self) -> Shelf:
        plan, token = self._plan, self._ledger.token
        if shared := plan.spec.shared:
            return Shelf(store_for(plan, shared), shared).within(f"dynamop-job-{self._run.folder.id}-{token}")
        if self._parts:
            return self._parts.folder.drafts(token)
        path = str(self._run.folder.path / _IN_THE_JOB_FOLDER)
        return Shelf(store_for(plan, path), path)

    def _prepare_storage(self, is_new: bool) -> None:
        folder, shared = self._run.folder, self._shared
        if is_new and self._plan.spec.shared and not is_s3(shared.path):
            with os_errors(f"Cannot write {shared.path}"):
                os.mkdir(shared.path, 0o770)  # It will hold items.
        for shelf in [shared, *([self._parts.folder.drafts(self._ledger.token)] if self._parts else [])]:
            if is_new:
                shelf.write(MARKER, b"")
            elif self._ledger.remaining:
                check_reachable(shelf, f"Cannot resume job {folder.id}")
        if is_new and self._plan.changed:
            path = shared.path if self._plan.spec.shared else _IN_THE_JOB_FOLDER
            write_atomically(folder.shared_backup_note, os.fsencode(path))
        for name in LISTS:
            cut_list(folder.list_path(name), self._ledger.list_sizes.get(name, 0))

    def fail(self, error: Exception) -> None:
        if self._round:
            self._round.fail(error)

    def sync(self) -> None:
        """An outcome is durable before it is accepted."""

    def _show(self) -> None:
        reports = self._round.reports if self._round else {}
        checkpoint, usage = self._run.checkpoint, copy.copy(self._spent)
        running = {share: report.position for share, report in reports.items()}
        checkpoint.counts, checkpoint.progress = self._ledger.totals(running)
        for report in reports.values():
            usage.add(report.usage)
        checkpoint.usage = usage

    async def _give_out(self, shares: list[int], survey: Survey | None, accept: Accept) -> None:
        if self._round and self._round.failure:
            raise self._round.failure
        self._round = Round(self._client, self._ledger.token, self._run)
        task_for = partial(self._shares.task, self._round.name, survey)
        await self._round.run(shares, task_for, accept, self._show)

    async def move(self) -> None:
        ledger, stopping = self._ledger, self._run.stopping
        try:
            if not ledger.is_surveyed and (survey := survey_for(self._plan)):
                await self._survey(survey)
            if not stopping.is_set():  # Only now, so that a job that the survey refuses makes no table.
                for sink in self._plan.pipeline.sinks:
                    if sink.opens_once:
                        await sink.open(self._run, None)
            # A task that stops hearing from the client stops too, and its rest is given out again.
            while ledger.remaining and not stopping.is_set():
                await self._give_out(ledger.remaining, None, self._accept)
            if not ledger.remaining:
                self._run.reason = None  # Nothing was left to stop.
        finally:
            self._show()

    async def _survey(self, survey: Survey) -> None:
        self._run.folder.log("Reading ahead, before anything is written")
        hold, found, unread = hold_of(self._plan), Findings(), set(range(self._ledger.shares))

        async def accept(share: int, outcome: Outcome) -> None:
            self._spent.add(outcome.usage)
            if outcome.is_done:
                await asyncio.to_thread(census.add, share, outcome.findings.keys)
                unread.discard(share)
                found.items += outcome.findings.items
                found.names |= outcome.findings.names
            if hold and self._round:
                hold.matched |= outcome.findings.matched
                if hold.matched.issuperset(hold.needed) and not (survey.lists_keys or survey.checks_file):
                    unread.clear()
                    self._round.is_stopping = True

        with contextlib.closing(KeyCensus()) as census:
            while unread and not self._run.stopping.is_set():
                await self._give_out(sorted(unread), survey, accept)
            if unread:
                return
            if hold and found.items and not hold.matched.issuperset(hold.needed):
                raise hold.never_matched(found.items, found.names)
            await asyncio.to_thread(census.save_repeated, self._run.folder.path)
        self._ledger.is_surveyed = True

    async def _accept(self, share: int, outcome: Outcome) -> None:
        run = self._run
        self._ledger.list_sizes |= {
            name: await asyncio.to_thread(self._take_list, name, piece)
            for name, piece in outcome.lists.items()
        }
        self._ledger.accept(share, outcome)
        self._spent.add(outcome.usage)
        run.checkpoint.in_doubt += outcome.in_doubt
        run.preview = max(run.preview, outcome.preview, key=len)

    def _take_list(self, name: str, piece: str) -> int:
        path = self._run.folder.list_path(name)
        with os_errors(f"Cannot write {path}"), path.open("ab") as file:
            file.truncate(self._ledger.list_sizes.get(name, 0))
            self._shared.copy_out(piece, file)
            file.flush()
            os.fsync(file.fileno())
        return path.stat().st_size

    async def _hang_up(self) -> None:
        """Any task that still runs finds no orders, and stops."""
        with contextlib.suppress(Exception):
            await asyncio.wait_for(self._client.set_metadata(mailbox(self._ledger.token), {}), 2)

    async def close(self, complete: bool) -> None:
        await self._closing.aclose()
        if complete:
            self._run.folder.save_checkpoint(msgspec.json.encode(self._run.checkpoint))  # Before files move.
            await asyncio.to_thread(self._finish)

    def _finish(self) -> None:
        folder, shared, note = self._run.folder, self._shared, self._run.folder.shared_backup_note
        if self._parts:
            parts = sorted(self._ledger.parts, key=lambda part: part.name)
            self._parts.folder.finish(self._ledger.token, parts, self._parts.unique_by)
        if note.exists() and self._plan.spec.shared:
            check_reachable(shared, f"Cannot read the backup of job {folder.id}")
            for name in ("claims", "results", *LISTS):
                shared.within(name).clear()
            if shared.within("backup").names():
                return  # It may be more than this machine can hold.
        elif note.exists():
            gather(folder, folder.backup_path, revoke=True)
        note.unlink(missing_ok=True)
        shared.clear()
