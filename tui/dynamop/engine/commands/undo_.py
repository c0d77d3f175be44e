"""Undo: a job's backup to its table."""

import asyncio
from contextlib import suppress
from pathlib import Path

from dynamop.engine.estimate import Estimate
from dynamop.engine.jobs.folder import ChangedTable, JobFolder
from dynamop.engine.jobs.history import History
from dynamop.engine.pipeline import Source
from dynamop.engine.plan import Plan, not_the_same
from dynamop.engine.sinks.move import ORIGINS
from dynamop.engine.sinks.restore import MoveRestoreSink, RestoreSink
from dynamop.engine.sources.backup import BackupSource
from dynamop.engine.sources.chain import Chain, ForPart, part_cursors
from dynamop.engine.specs import UndoSpec
from dynamop.model.connection import Connection
from dynamop.model.errors import DynamopError
from dynamop.model.text import plural


def _is_wholly_undone(plan: Plan, job: JobFolder) -> bool:
    with suppress(DynamopError):  # Nothing has undone it, or that job was pruned.
        undo = plan.workspace.jobs.find(str(job.undone_by))
        status, checkpoint = undo.look()
        return status == "done" and not (checkpoint.counts.rejected or undo.undone_by)
    return False


async def _history(plan: Plan, path: Path, table: ChangedTable) -> History:
    history = History(path, table.keys)
    plan.closers.append(history.close)
    await asyncio.to_thread(history.catch_up)
    return history


async def prepare(plan: Plan, spec: UndoSpec) -> None:
    job = plan.workspace.jobs.find(str(spec.job))
    if job.is_locked():
        raise job.already_running()
    changed = job.record.changed
    if changed is None or not job.has_backup:
        no_backup = getattr(job.record.spec, "no_backup", False)
        cause = "it ran with --no-backup" if no_backup else "it changed no table"
        raise DynamopError(
            f"Cannot undo job {job.id} ({job.record.title})", cause, "List the jobs with: dynamop jobs"
        )
    if not plan.folder and _is_wholly_undone(plan, job):
        cause = f"job {job.undone_by} has undone all of it, and a second undo would bring back later deletes"
        raise DynamopError(
            f"Cannot undo job {job.id}", cause, f"To redo it, run: dynamop undo {job.undone_by}"
        )
    if job.shared_backup_note.exists():
        from dynamop.engine.cluster.backups import gather

        await asyncio.to_thread(gather, job, job.backup_path, revoke=True)
    # A move's items are back in their source before their copies go.
    parts = [part for part in (changed, job.record.also_changed) if part]
    first, cursors = part_cursors(plan.cursor, len(parts))
    sources: list[Source] = []
    histories: list[History] = []
    deleted = added = replaced = 0
    for number, part in enumerate(parts):
        table = await plan.open_table(
            part.name,
            part.connection.but(
                spec.connection if number == 0 else Connection(read_only=spec.connection.read_only)
            ),
        )
        if table.schema.identity != part.identity:
            raise not_the_same(f"Cannot undo job {job.id}", f"the table {table.name}")
        plan.will_change(table, backed_up=True)
        plan.subjects[f"the {part.backup} of job {job.id}"] = str((job.path / part.backup).stat().st_size)
        histories.append(history := await _history(plan, job.path / part.backup, part))
        sources.append(source := BackupSource(history, cursors[number]))
        if number >= first:
            more = await asyncio.to_thread(history.totals, source.start)
            deleted, added, replaced = deleted + more[0], added + more[1], replaced + more[2]
        sink = RestoreSink(table, job)
        if part is parts[-1] and (job.path / ORIGINS).exists():
            origins = await _history(plan, job.path / ORIGINS, part)
            sink = MoveRestoreSink(table, job, origins, plan.tables[0], histories[0])
        sink.backup = part.backup
        plan.pipeline.sinks.append(ForPart(number, sink))
    plan.pipeline.source = Chain(sources, first)
    plan.title, plan.done_verb = f"undo {job.id} on {' and '.join(part.name for part in parts)}", "undone"
    plan.estimate = Estimate(deleted + added + replaced)
    plan.estimate.add_lookups(table.mean_item_bytes)
    plan.estimate.add_writes(table.mean_item_bytes, len(table.schema.indexes))
    effects = (
        ("Restores", deleted, "deleted"),
        ("Restores", replaced, "replaced"),
        ("Removes", added, "added"),
    )
    plan.facts += [
        ("Undoes", f"job {job.id}, {job.record.title}"),
        *((verb, f"{plural(count)} that it {did}") for verb, count, did in effects if count),
        ("Leaves", "any item that someone has written since, and lists it"),
    ]
    if job.undone_by and not plan.folder:
        plan.warnings.append(f"Job {job.undone_by} has already undone some of it.")
