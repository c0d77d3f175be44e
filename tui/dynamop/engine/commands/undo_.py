"""Undo: a job's backup to its table."""

import asyncio

from dynamop.engine.estimate import Estimate
from dynamop.engine.jobs.history import History
from dynamop.engine.plan import Plan, not_the_same
from dynamop.engine.sinks.restore import RestoreSink
from dynamop.engine.sources.backup import BackupSource
from dynamop.engine.specs import UndoSpec
from dynamop.model.errors import DynamopError
from dynamop.model.text import plural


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
    table = await plan.open_table(changed.name, changed.connection.but(spec.connection))
    if table.schema.identity != changed.identity:
        raise not_the_same(f"Cannot undo job {job.id}", f"the table {table.name}")
    plan.will_change(table, backed_up=True)
    plan.subjects[f"the backup of job {job.id}"] = str(job.backup_path.stat().st_size)

    history = History(job.backup_path, changed.keys)
    source = plan.pipeline.source = BackupSource(history, plan.cursor)
    await asyncio.to_thread(history.catch_up)
    deleted, added, replaced = await asyncio.to_thread(history.totals, source.start)
    plan.pipeline.sinks.append(RestoreSink(table, job))
    plan.title, plan.done_verb = f"undo {job.id} on {table.name}", "undone"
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
        plan.warnings.append(f"Job {job.undone_by} has already undone some or all of it.")
