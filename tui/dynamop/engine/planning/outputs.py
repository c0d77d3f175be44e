"""The sinks that commands share, each added to a plan with its facts and its estimate."""

import asyncio
import contextlib
import os
import re

import orjson
from msgspec.structs import replace

from dynamop.dynamo.metadata import ttl_attribute
from dynamop.dynamo.refusals import Denied
from dynamop.dynamo.table import Table
from dynamop.engine.pipeline.parts import Sink
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.stores import store_for
from dynamop.engine.sinks.file.appending import FileSink
from dynamop.engine.sinks.file.blank_columns import BlankColumns
from dynamop.engine.sinks.table.base import TableSink
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sinks.table.expiry import ExpiryCounter
from dynamop.engine.sinks.table.records import (
    TAKEN,
    AddSink,
    IncrementalSink,
    MergeSink,
    RecordSink,
    ReplaceSink,
)
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.specs.command_line import short_path
from dynamop.engine.specs.kinds import ExportSpec, IfExists, TransformSpec
from dynamop.files.formats import BINARY_FORMATS, TABULAR_FORMATS, output_format
from dynamop.files.io.stores import is_s3, is_stream
from dynamop.files.json.writer import LAYOUTS
from dynamop.files.options import WriteOptions, listed_names
from dynamop.model.changes import Left
from dynamop.model.errors import DynamopError, UsageError
from dynamop.model.text import plural
from dynamop.model.values import item_size

_IF_EXISTS = {"skip": Left("already there", is_rejected=False), "fail": TAKEN}


def _check_is_no_database(path: str, options: WriteOptions) -> None:
    name = os.path.basename(path)
    if re.match(r"(?i)(sqlite|duck|duckdb|pg|dynamodb):", name) or (
        not options.format and name.lower().endswith((".db", ".sqlite", ".sqlite3", ".duckdb"))
    ):
        cause = "that names a database, and only files are written here"
        raise UsageError(f"Cannot write {name.partition(':')[0]}", cause, "Load it with dynamop pipe")


def write_file(plan: Plan, path: str, options: WriteOptions, key_names: tuple[str, ...] = ()) -> str:
    """Returns the output's short name."""
    _check_is_no_database(path, options)
    is_shared_out = plan.spec.cluster or (plan.folder and plan.folder.id is None)  # No task sees every item.
    if options.columns and isinstance(plan.spec, ExportSpec | TransformSpec) and not is_shared_out:
        plan.pipeline.sinks.append(BlankColumns(listed_names(options.columns)))
    if path.endswith("/"):
        from dynamop.engine.sinks.file.parts import write_parts

        return write_parts(plan, path, options, key_names)
    name, appends = output_format(path, options), plan.spec.start_key is not None
    store, jobs = store_for(plan, path), plan.workspace.jobs
    store.check_destination(path)
    if name in BINARY_FORMATS and path == "-" and os.isatty(1):
        raise UsageError(f"Will not write {name} to a terminal", "it is not text", "Name a file with -o")
    sink: Sink
    if name in TABULAR_FORMATS:
        from dynamop.engine.sinks.file.tabular import TabularSink

        sink = TabularSink(path, store, replace(options, format=name), key_names, jobs, appends)
    elif is_s3(path):
        from dynamop.engine.sinks.file.staged import StagedSink

        sink = StagedSink(path, store, LAYOUTS[name], jobs, appends)
    else:
        sink = FileSink(path, LAYOUTS[name], jobs, appends)
    plan.pipeline.sinks.append(sink)
    shown = "stdout" if path == "-" else short_path(path)
    plan.facts.append(("Writes", f"{shown}, as {name}"))
    with contextlib.suppress(DynamopError):  # A profile may be allowed to write to S3 but not to look.
        if not is_stream(path) and not plan.cursor and store.is_file(path):
            plan.warnings.append(f"{shown} exists. It is kept as .previous until the new one is complete.")
    return os.path.basename(shown)


async def _is_empty(table: Table) -> bool:
    with contextlib.suppress(Denied):
        return await table.is_empty()
    return False


def _record_sink(table: Table, if_exists: IfExists, backed_up: bool, has_deletes: bool) -> RecordSink:
    if if_exists in _IF_EXISTS:
        return AddSink(table, _IF_EXISTS[if_exists], backed_up)
    return (IncrementalSink if has_deletes else MergeSink if if_exists == "merge" else ReplaceSink)(
        table, backed_up
    )


async def write_table(
    plan: Plan,
    table: Table,
    if_exists: IfExists,
    backed_up: bool,
    dry_run: bool,
    sink: TableSink | None = None,
) -> None:
    """`sink` stands in for the one that `if_exists` names."""
    if not dry_run:
        plan.will_change(table, backed_up)
    is_empty, ttl = await asyncio.gather(_is_empty(table), ttl_attribute(table.transport, table.name))
    source = plan.pipeline.source
    has_deletes = isinstance(source, RecordSource) and source.reader.has_deletes
    if has_deletes:
        if if_exists != "replace":
            raise UsageError("Cannot use --if-exists", "an incremental export changes items", "Leave it out")
        plan.warnings.append("This is an incremental export, so it also deletes items.")
    if dry_run:
        plan.done_verb = "would be written"
        plan.pipeline.sinks.append(DryRunSink(table, _IF_EXISTS.get(if_exists)))
    else:
        if sink is None:
            sink = _record_sink(table, if_exists, backed_up, has_deletes)
            sink.expects_items = not is_empty
        plan.pipeline.sinks.append(sink)
        if plan.has_steps:
            from dynamop.engine.sinks.table.replay import replay_made_keys

            replay_made_keys(plan, sink)
    if is_empty:
        plan.is_unshared(table)
    existing = {
        "replace": "backed up and replaced" if backed_up else "replaced",
        "merge": "merged into, and keep their other attributes",
        "skip": "skipped",
        "fail": "rejected",
    }
    state = ", which is empty" if is_empty else f"; items already there are {existing[if_exists]}"
    plan.facts.append(
        ("Writes", f"nothing: a dry run against {table.name}" if dry_run else table.name + state)
    )
    sizes = [item_size(orjson.loads(item)) for item in plan.sample[:100]]
    item_bytes = sum(sizes) / len(sizes) if sizes else plan.tables[0].mean_item_bytes
    plan.estimate.add_writes(item_bytes, len(table.schema.indexes))
    if not is_empty and (backed_up or if_exists != "replace"):
        plan.estimate.add_lookups(item_bytes)
    if ttl:
        counter = ExpiryCounter(ttl)
        plan.pipeline.sinks.append(counter)
        if expired := counter.count(plan.sample):
            among = f"{expired:,} of the first {plural(len(plan.sample))}"
            plan.warnings.append(f"{among} are past their TTL ({ttl}), so DynamoDB will delete them soon.")
