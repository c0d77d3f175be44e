"""Pipe: any sources, through SQL and steps, to any outputs."""

import os
from functools import partial

from dynamop.engine.incremental.increment import Increment
from dynamop.engine.pipeline.run import Run
from dynamop.engine.planning.ends import Inlet, Outlet, check_cursor, check_ends
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.reading import Reading
from dynamop.engine.planning.steps import add_steps
from dynamop.engine.planning.targets import fit_records_to_table, open_target, target_connection
from dynamop.engine.planning.writing import Writing, takes_columns
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.sources.sql.results import ColumnarFile
from dynamop.engine.specs.addresses import parse_address
from dynamop.engine.specs.kinds import PipeSpec, SinkSpec
from dynamop.engine.specs.passwords import without_passwords
from dynamop.engine.specs.steps import ANONYMISING
from dynamop.engine.steps.analysis import may_change
from dynamop.files.io.paths import full_path
from dynamop.files.tabular.column_stats import QueryOrder
from dynamop.model.errors import UsageError

_FOLDER = "the folder that it ran in"


async def prepare(plan: Plan, spec: PipeSpec) -> None:
    plan.spec, plan.passwords = without_passwords(spec)
    # Relative paths are inside connection strings and SQL, so a resumed job goes by the first run's folder.
    folder = plan.identities[_FOLDER] = plan.folder.record.identities[_FOLDER] if plan.folder else os.getcwd()
    inlets = [Inlet(end, parse_address(end.input, folder)) for end in spec.sources]
    outlets = [Outlet(end, parse_address(end.output, folder)) for end in spec.sinks or (SinkSpec("-"),)]
    outlets.sort(key=lambda outlet: not outlet.address.is_database)  # A failed load finishes no file.
    check_ends(spec, inlets, outlets, folder)
    increment = _increment(plan, spec, folder)
    await _open_tables(plan, spec, inlets, outlets)
    target = next((outlet.table.schema for outlet in outlets if outlet.table), None)
    reading = Reading(plan, spec, folder, increment)
    reading.is_slow_to_write = bool(spec.sql) or outlets[0].address.is_database
    await reading.add(inlets, target)

    writing = Writing(plan, spec, folder, increment, reading)
    keys = {inlet.table.schema.key_names if inlet.table and not spec.sql else () for inlet in inlets}
    source_keys = keys.pop() if len(keys) == 1 else ()
    writing.may_be_blank = any(inlet.may_be_blank for inlet in inlets)
    if len(inlets) == 1:
        writing.default_table = inlets[0].spec.alias or inlets[0].stem.replace(".", "_")
        writing.keys = () if may_change(spec.steps, source_keys) else source_keys
    if reading.query and (spec.sql or len(inlets) == 1):
        writing.order = QueryOrder(reading.query.column_names, is_exact=not plan.has_steps)
    if plan.has_steps:
        await add_steps(plan, source_keys, target.key_names if target else None)
        plan.sample = []
    elif (result := reading.result) and all(takes_columns(outlet, result) for outlet in outlets):
        writing.result, result.as_items = result, False
        if isinstance(result, ColumnarFile):
            plan.pipeline.source = result
        plan.facts.append(("Moves", "whole columns, which never become items"))
    source = plan.pipeline.source
    if len(outlets) == 1 and outlets[0].table and type(source) is RecordSource:
        fit_records_to_table(plan, source.reader, outlets[0].table)
    for outlet in outlets:
        await writing.add(outlet)
    plan.pipeline.sinks += [*([increment] if increment else []), *writing.branches.sinks]
    if increment and not spec.dry_run:
        writing.branches.on_done = partial(_save_state, spec, increment, writing)

    kinds = {it.address.kind for it in inlets} | {it.address.kind for it in outlets}
    if spec.sql or increment or writing.result or kinds - {"file", "dynamodb", "generate", "null"}:
        plan.hides_cursor = True  # Half of where it stands is in its folder.
        if spec.start_key:
            cause = "this job keeps rows in its folder, which a cursor cannot carry"
            raise UsageError("Cannot use --start-key", cause, "Use dynamop resume")
    plan.hides_cursor |= len(inlets) > 1 and any(step.name in ANONYMISING for step in spec.steps)
    if plan.passwords:
        plan.facts.append(("Password", f"not stored. To resume, export it as {' and '.join(plan.passwords)}"))
    sources = " + ".join(inlet.name for inlet in inlets) or "SQL"
    plan.title = f"pipe {sources} → {' + '.join(writing.branches.names)}" + " (dry run)" * spec.dry_run
    plan.done_verb = "would be written" if spec.dry_run else "written"


def _increment(plan: Plan, spec: PipeSpec, folder: str) -> Increment | None:
    if not plan.folder:
        check_cursor(spec)
    if not (spec.cursor and spec.state):
        return None
    increment = Increment(spec.cursor, full_path(spec.state, folder), spec.overlap)
    plan.identities[f"the state in {spec.state}"] = str(increment.start)
    since = "everything" if increment.start is None else f"{spec.cursor} from {increment.start} on"
    plan.facts.append(("Loads", since))
    return increment


def _save_state(spec: PipeSpec, increment: Increment, writing: Writing, run: Run) -> None:
    if not spec.limit or not spec.sql or run.checkpoint.counts.read < spec.limit:
        increment.stored.columns |= {sink.name: sorted(sink.columns) for sink in writing.databases}
        increment.save(run)


async def _open_tables(plan: Plan, spec: PipeSpec, inlets: list[Inlet], outlets: list[Outlet]) -> None:
    for inlet in (inlet for inlet in inlets if inlet.address.kind == "dynamodb"):
        inlet.table = await plan.open_table(inlet.address.rest)
    sources = [] if spec.sql else [inlet.table.schema for inlet in inlets if inlet.table]
    taken = {schema.identity for schema in sources}  # SQL has read its tables before anything is written.
    for outlet in (outlet for outlet in outlets if outlet.address.kind == "dynamodb"):
        end, name, target_at = outlet.spec, outlet.address.rest, await target_connection(plan)
        outlet.table = await open_target(
            plan, name, target_at, end.create, end.key, next(iter(sources), None)
        )
        if outlet.table.schema.identity in taken:
            next_step = "Use dynamop update to change items in place, or copy to give them new keys"
            raise UsageError(f"Will not write {name}", "the job already reads or writes it", next_step)
        taken.add(outlet.table.schema.identity)
