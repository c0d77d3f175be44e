"""A pipe's outputs, added to its plan."""

import asyncio
import os
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dynamop.engine.databases.base import REPLACING, STRATEGIES, Database
from dynamop.engine.incremental.increment import Increment
from dynamop.engine.pipeline.parts import Sink
from dynamop.engine.planning.checks.dropped_attributes import guard_other_attributes
from dynamop.engine.planning.ends import Outlet, check_flags, open_database
from dynamop.engine.planning.outputs import write_file, write_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.reading import Reading
from dynamop.engine.planning.stores import store_for
from dynamop.engine.sinks.branches import Branches
from dynamop.engine.sinks.checksum import ChecksumSink
from dynamop.engine.sinks.database import DatabaseSink
from dynamop.engine.sinks.file.tabular import TabularSink
from dynamop.engine.sinks.table.base import TableSink
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.sources.sql.results import ColumnarFile, SavedSource
from dynamop.engine.specs.addresses import Address
from dynamop.engine.specs.command_line import short_path
from dynamop.engine.specs.kinds import PipeSpec, SinkSpec
from dynamop.engine.storage.folder import SECOND_BACKUP
from dynamop.files.formats import output_format
from dynamop.files.io.paths import full_path
from dynamop.files.io.stores import DISK
from dynamop.files.options import listed_names
from dynamop.files.tabular.column_stats import QueryOrder
from dynamop.model.errors import UsageError
from dynamop.model.text import plural

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table

_EFFECTS = {
    "append": "rows are added",
    "upsert": "rows are added, or updated by {key}",
    "truncate": "its rows are replaced",
    "recreate": "it is dropped and made anew",
}


def takes_columns(outlet: Outlet, result: SavedSource) -> bool:
    """Whether the output can be made from a Parquet or Arrow file, with no row becoming an item."""
    kind, path, options = outlet.address.kind, outlet.address.rest, outlet.options
    if kind == "file":
        is_whole = not (options.columns or path.endswith("/"))
        return is_whole and output_format(path, options) in ("parquet", "arrow")
    if kind == "duck":  # A row without its key is rejected, which only an item can be.
        from dynamop.files.tabular.arrow_files import is_parquet

        is_arrow = isinstance(result, ColumnarFile) and not is_parquet(result.path)
        return not (options.columns or outlet.spec.key or is_arrow)
    return kind == "null"


def _strategy(end: SinkSpec, default: str) -> str:
    strategy = (end.strategy or default).lower()
    if strategy not in STRATEGIES:
        next_step = f"Choose from {', '.join(STRATEGIES)}"
        raise UsageError(f"Cannot use --strategy {end.strategy}", "there is none", next_step)
    return strategy


def _check_load(database: Database, table: str, strategy: str, key: tuple[str, ...]) -> None:
    problem = f"Cannot write {database.label}"
    if not table:
        raise UsageError(problem, "nothing names its table", "Add --table NAME")
    if strategy == "upsert" and not key:
        raise UsageError(problem, "an upsert needs to know which rows are the same", "Add --key A,B")
    if strategy == "recreate" and not database.rolls_back_ddl:
        raise UsageError(problem, "it cannot roll back a DROP if the load fails", "Use --strategy truncate")
    database.check_names([table.rpartition(".")[2]])


class Writing:
    keys: tuple[str, ...] = ()  # What identifies the items, if that is known.
    default_table = ""
    order = QueryOrder()
    may_be_blank = False  # As its inputs may.
    result: SavedSource | None = None  # Set when the rows never become items.

    def __init__(
        self, plan: Plan, spec: PipeSpec, folder: str, increment: Increment | None, reading: Reading
    ) -> None:
        self.reading = reading
        self._plan, self._spec, self._folder, self._increment = plan, spec, folder, increment
        self.branches = Branches()
        self.databases: list[DatabaseSink] = []

    async def add(self, outlet: Outlet) -> None:
        plan, end, address = self._plan, outlet.spec, outlet.address
        before = len(plan.pipeline.sinks)
        if outlet.table:
            name = await self._write_table(end, outlet.table)
        elif address.is_database:
            name = await self._write_database(end, address)
        elif address.kind == "file":
            name = self._write_file(outlet)
        else:
            name = self._write_other(end, address)
        if self._increment and (outlet.table or address.is_database):
            self._increment.check_table(name)
        sinks, plan.pipeline.sinks[before:] = plan.pipeline.sinks[before:], []
        self.branches.add(name, [Sink()] if self._spec.dry_run and not outlet.table else sinks)

    def _write_file(self, outlet: Outlet) -> str:
        plan, path = self._plan, outlet.address.rest
        check_flags(outlet.spec, os.path.basename(path), "table", "key", "strategy", "create")
        name, store = write_file(plan, path, outlet.options, self.keys), store_for(plan, path)
        if isinstance(sink := plan.pipeline.sinks[-1], TabularSink):
            sink.order = self.order
        if self.result:
            from dynamop.engine.sinks.file.columnar import ColumnarSink

            form, is_alone = output_format(path, outlet.options), len(self._spec.sinks) == 1
            plan.pipeline.sinks[-1] = ColumnarSink(
                path, store, plan.workspace.jobs, form, self.result, is_alone
            )
        if self._increment:
            self._increment.add_file(path, store)
        return name

    def _write_other(self, end: SinkSpec, address: Address) -> str:
        plan, name = self._plan, f"{address.kind}:"
        check_flags(end, name, "table", "key", "strategy", "create", "writing")
        if address.kind == "checksum":
            DISK.check_destination(path := full_path(address.rest or "-", self._folder))
            plan.pipeline.sinks.append(ChecksumSink(path))
            plan.facts.append(("Writes", f"a checksum, to {'stdout' if path == '-' else short_path(path)}"))
        elif address.kind == "null":
            plan.pipeline.sinks.append(Sink())
            plan.facts.append(("Writes", "nothing"))
        else:
            raise UsageError(f"Cannot write {name}", "it is only a source", "Give it after -i")
        return name

    async def _write_table(self, end: SinkSpec, table: "Table") -> str:
        plan, spec = self._plan, self._spec
        check_flags(end, table.name, "table", "writing")
        if _strategy(end, "upsert") != "upsert":
            cause, next_step = "a DynamoDB table is only upserted", "To empty it first, use dynamop delete"
            raise UsageError(f"Cannot use --strategy {end.strategy}", cause, next_step)
        before, is_second = len(plan.pipeline.sinks), plan.changed is not None
        updating = self.reading.sink_for_own_table(table, keeps_others=not end.strategy)
        await write_table(
            plan, table, "merge" if updating else "replace", not spec.no_backup, spec.dry_run, updating
        )
        source = plan.pipeline.source
        if isinstance(source, RecordSource) and source.reader.columns and not end.strategy:
            next_step = "Use dynamop import --if-exists merge to keep them, or --strategy upsert to drop them"
            await guard_other_attributes(plan, spec, source.reader, table, plan.sample, next_step)
        for sink in plan.pipeline.sinks[before:]:
            if is_second and isinstance(sink, TableSink):
                sink.backup_name = SECOND_BACKUP
        return table.name

    async def _write_database(self, end: SinkSpec, address: Address) -> str:
        plan, increment = self._plan, self._increment
        database = await asyncio.to_thread(open_database, address, self._spec, self._folder, True)
        but_columns = replace(end, writing=replace(end.writing, columns=()))
        check_flags(but_columns, database.label, "create", "writing")
        table, key = end.table or self.default_table, listed_names([end.key]) if end.key else self.keys
        strategy = _strategy(end, "upsert" if increment else "append")
        _check_load(database, table, strategy, key)
        exists, only = await asyncio.to_thread(database.has_table, table), listed_names(end.writing.columns)
        sink = DatabaseSink(database, len(self.databases), table, strategy, key, only)
        sink.result, sink.order = self.result, self.order
        sink.drains, sink.needs_rows = plan.pipeline.source.drains, self.may_be_blank
        if increment:
            increment.check_load(sink.name, strategy, exists)
            sink.columns |= set(increment.stored.columns.get(sink.name, ()))
            if increment.start is not None and sink.name not in increment.stored.columns:
                plan.warnings.append(f"{sink.name} is new to {self._spec.state}, so it gets no earlier item.")
        effect = _EFFECTS[strategy].format(key=", ".join(key)) if exists else "it is created"
        plan.facts.append(("Writes", f"{sink.name}: {effect}, all in one transaction at the end"))
        if exists and strategy in REPLACING and not (plan.folder or self._spec.force or self._spec.dry_run):
            rows = plural(await asyncio.to_thread(database.count, table), "row")
            plan.warnings.append(f"{sink.name} has {rows}, which will be deleted. That cannot be undone.")
        plan.identities[f"the database of output {len(self.databases) + 1}"] = sink.name
        plan.pipeline.sinks.append(sink)
        self.databases.append(sink)
        return sink.name
