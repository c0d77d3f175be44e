"""A pipe's sources, added to its plan: merged, or read by its SQL."""

import asyncio
import os
import re
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dynamop.engine.incremental.increment import Increment, Watched
from dynamop.engine.incremental.state import bound_query, has_placeholder
from dynamop.engine.jobs.estimate import Estimate
from dynamop.engine.pipeline.parts import Source
from dynamop.engine.planning.ends import Inlet, check_flags, open_database
from dynamop.engine.planning.inputs import read_file, read_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.table.base import TableSink
from dynamop.engine.sinks.table.update import selected_names
from dynamop.engine.sources.chain import Chain, part_cursors
from dynamop.engine.sources.generated import GeneratedReader
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.sources.sql.results import ColumnarFile, DuckQuery, QuerySource, SavedSource
from dynamop.engine.sources.sql.row_query import RowQuery
from dynamop.engine.specs.addresses import MEMORY
from dynamop.engine.specs.command_line import arguments
from dynamop.engine.specs.kinds import PipeSpec
from dynamop.engine.specs.passwords import hidden_sql
from dynamop.engine.steps.analysis import names_used
from dynamop.files.options import ReadOptions
from dynamop.files.tabular.columns import ColumnTyping
from dynamop.model.errors import UsageError
from dynamop.model.schema import Schema
from dynamop.model.selection import resolve
from dynamop.model.text import did_you_mean, shorten

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table
    from dynamop.engine.sources.sql.inputs import SqlInput

_ITEMS_SAMPLED = 1000


async def _sample(table: "Table | None", first_records: list[bytes]) -> list[bytes]:
    if table is None:
        return first_records
    reply = await table.read_page({"TableName": table.name, "Limit": _ITEMS_SAMPLED})
    return list(map(bytes, reply.Items))


class Reading:
    is_slow_to_write = False  # Then pages that were read far ahead would only take memory.

    def __init__(self, plan: Plan, spec: PipeSpec, folder: str, increment: Increment | None) -> None:
        self._plan, self._spec, self._folder, self._increment = plan, spec, folder, increment
        self.query: QuerySource | None = None  # The last that was added.
        self.result: SavedSource | None = None  # The whole of what is read, if that is one columnar file.
        self._queried: list[tuple[Inlet, SqlInput]] = []

    def sink_for_own_table(self, table: "Table", keeps_others: bool) -> TableSink | None:
        """If the SQL reads this table, the sink that writes only what it changed."""
        own = [
            pair
            for pair in self._queried
            if (it := pair[0].table) and it.schema.identity == table.schema.identity
        ]
        if not (own and self.query):
            return None
        from dynamop.engine.sinks.table.sql_update import SqlUpdateSink

        spec = self._spec
        guards = (resolve(inlet.spec.selection, table.schema).guard for inlet, _ in own)
        if (inputs := names_used(spec.steps)) is not None:
            inputs += tuple(name for guard in guards for name in selected_names(guard))
        return SqlUpdateSink(
            table,
            not spec.no_backup,
            spec.sql or "",
            inputs,
            lambda run: [source.buffer_path(run) for _, source in own],
            self.query.column_names if keeps_others else None,
        )

    async def add(self, inlets: list[Inlet], schema: Schema | None) -> None:
        """`schema` is the table that the items are meant for, if there is one."""
        plan, sql = self._plan, self._spec.sql
        first, cursors = part_cursors(plan.cursor, len(inlets) + bool(sql))
        if sql:
            plan.pipeline.source = Chain(await self._through_sql(sql, inlets, cursors, schema), first)
            return
        sources, estimates = [], []
        for number, inlet in enumerate(inlets):
            part = plan.part(cursors[number])
            sources.append(await self._read(part, inlet, number, schema))
            estimates.append(part.estimate)
            plan.sample = plan.sample or part.sample
        counts = [estimate.items for estimate in estimates if estimate.items is not None]
        plan.estimate = Estimate(sum(counts) if len(counts) == len(inlets) else None)
        plan.estimate.is_upper_bound = any(estimate.is_upper_bound for estimate in estimates)
        plan.estimate.usage.read_units = sum(estimate.usage.read_units for estimate in estimates)
        plan.pipeline.source = Chain(sources, first) if len(sources) > 1 else sources[0]
        self.result = inlets[0].columnar if len(inlets) == 1 else None

    async def _through_sql(
        self, sql: str, inlets: list[Inlet], cursors: list[str | None], schema: Schema | None
    ) -> list[Source]:
        from dynamop.engine.databases.duck import Duck
        from dynamop.engine.sources.sql.inputs import SqlInput, inner_cursor

        plan, spec = self._plan, self._spec
        duck = Duck(MEMORY, False, spec.duck_init, self._folder)
        query = bound_query(sql, self._folder, duck.secrets)
        duck.check_query(query)
        inputs: dict[str, SqlInput] = {}
        for number, inlet in enumerate(inlets):
            buffered, cursor = inner_cursor(cursors[number])
            part = plan.part(cursor)
            part.spec = replace(part.spec, limit=None, steps=())  # Both are for the query's result.
            source = await self._read(part, inlet, number, None)
            if inlet.columnar:
                source, inlet.columnar.as_items = inlet.columnar, False
            alias = inlet.spec.alias or re.sub(r"\W", "_", inlet.stem) or "items"
            if alias.lower() in inputs:
                raise UsageError(
                    f"Cannot call two sources {alias}", "SQL needs a name for each", "Add --alias"
                )
            keys = inlet.table.schema.key_names if inlet.table else ()
            sample = partial(_sample, inlet.table, part.sample)
            inputs[alias.lower()] = each = SqlInput(source, alias, number, buffered, keys, sample)
            self._queried.append((inlet, each))
            if self._increment and number == 0 and duck.adds_up(query, alias):
                self._increment.gives_totals = True
            if self.query and inlet.address.is_database:
                each.column_names = self.query.column_names
            plan.estimate.usage.read_units += part.estimate.usage.read_units
        self.result = self.query = result = DuckQuery(duck, query, "sql", cursors[-1], spec.limit)
        result.inputs, result.typing = tuple(inputs.values()), self._typing(plan, ReadOptions(), schema)
        plan.facts.append(("SQL", shorten(" ".join(hidden_sql(sql).split()), 200)))
        return [*inputs.values(), result]

    @staticmethod
    def _typing(plan: Plan, options: ReadOptions, schema: Schema | None) -> ColumnTyping:
        return ColumnTyping(options, None if plan.has_steps else schema)

    async def _read(self, part: Plan, inlet: Inlet, number: int, schema: Schema | None) -> Source:
        end, address = inlet.spec, inlet.address
        increment = self._increment if number == 0 else None
        if inlet.table:
            inlet.name, inlet.stem = inlet.table.name, inlet.table.schema.bare_name
            check_flags(end, inlet.name, "query", "table", "reading")
            selection = increment.narrowed(end.selection) if increment else end.selection
            scan = read_table(part, inlet.table, selection, consistent=bool(increment))
            if self.is_slow_to_write and not scan.access.is_filtered:
                scan.read_on_demand()
        elif address.is_database:
            await self._read_database(part, inlet, number, schema)
        elif address.kind == "generate" and re.fullmatch(r"[0-9][0-9_,]{0,17}", address.rest):
            reader = GeneratedReader(int(re.sub("[_,]", "", address.rest)))
            inlet.name, inlet.stem = reader.name, "generate"
            check_flags(end, inlet.name, "query", "table", "reading", "selection")
            part.pipeline.source, part.estimate = RecordSource(reader, part.cursor), Estimate(reader.count)
        elif address.kind == "file":
            await self._read_file(part, inlet, schema)
        else:
            next_step = "Give a file, dynamodb:TABLE, a database, or generate:N with a whole number"
            raise UsageError(f"Cannot read {address.kind}:{address.rest}", "it is not a source", next_step)
        if not increment:
            return part.pipeline.source
        arn = inlet.table and inlet.table.schema.arn  # Which has its account and region.
        increment.belongs_to(" ".join([arn or inlet.name, *arguments(end.selection)]))
        inlet.columnar = None
        return Watched(part.pipeline.source, increment, filters=not has_placeholder(end.query))

    async def _read_file(self, part: Plan, inlet: Inlet, schema: Schema | None) -> None:
        end, path = inlet.spec, inlet.address.rest
        check_flags(end, os.path.basename(path), "query", "table", "selection")
        if re.fullmatch(r"[\w-]{3,}", end.input) and not os.path.exists(path):
            next_step = f"Check the path. For a table, write dynamodb:{end.input}"
            raise UsageError(f"Cannot read {end.input}", "there is no such file", next_step)
        options = replace(end.reading, input_format=end.reading.input_format or inlet.address.format)
        reader = await read_file(part, path, options, schema)
        inlet.name, inlet.stem = reader.name, reader.name.partition(".")[0]
        inlet.may_be_blank = reader.is_pipe or reader.size == 0
        if not os.path.isfile(path) or part.spec.limit:
            return
        if reader.is_columnar:
            inlet.columnar = ColumnarFile(path, part.cursor)
        elif self._spec.sql and not options.type:
            from dynamop.engine.sources.sql.export_columns import select_for_export

            if select := await asyncio.to_thread(select_for_export, reader, path, part.sample):
                inlet.columnar = ColumnarFile(path, part.cursor, select)

    async def _read_database(self, part: Plan, inlet: Inlet, number: int, schema: Schema | None) -> None:
        end = inlet.spec
        database = await asyncio.to_thread(open_database, inlet.address, self._spec, self._folder, False)
        check_flags(end, database.label, "selection", "reading", *(["table"] if end.query else []))
        tables, table = await asyncio.to_thread(database.table_names), end.table
        if not end.query:
            table = table or (tables[0] if len(tables) == 1 else None)
            if not table or not await asyncio.to_thread(database.has_table, table):
                cause = f"it has no table {table}" if table else "nothing says what to read"
                choices = f"Give --query, or --table with one of: {shorten(', '.join(tables), 200) or 'none'}"
                raise UsageError(
                    f"Cannot read {database.label}", cause, did_you_mean(table or "", tables, choices)
                )
        query = (
            bound_query(end.query, self._folder, database.secrets)
            if end.query
            else [database.select_all(str(table))]
        )
        inlet.name = f"{table} in {database.label}" if table else database.label
        inlet.stem = (table or "").rpartition(".")[2]
        kind = DuckQuery if inlet.address.kind == "duck" else RowQuery
        part.pipeline.source = self.query = source = kind(
            database, query, str(number), part.cursor, part.spec.limit
        )
        if isinstance(source, DuckQuery):
            source.database.check_query(query)
            source.typing, inlet.columnar = self._typing(part, end.reading, schema), source
        part.identities[f"the database of input {number + 1}"] = database.label
        part.facts.append(
            ("Reads", inlet.name + (f": {shorten(hidden_sql(end.query), 200)}" if end.query else ""))
        )
