"""Diff: two tables or files to a store on disk, and then the store's differences to a file."""

import os
import re

from dynamop.dynamo.table import Table
from dynamop.engine.planning.inputs import read_file, read_table
from dynamop.engine.planning.outputs import write_file
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.targets import parse_keys, target_connection
from dynamop.engine.sinks.comparison import Comparison, DifferenceSource, SideSink
from dynamop.engine.sources.chain import Chain, ForPart, part_cursors
from dynamop.engine.specs.command_line import short_path
from dynamop.engine.specs.kinds import TABLE_PREFIX, DiffSpec
from dynamop.files.io.paths import is_same_file
from dynamop.model.errors import UsageError
from dynamop.model.selection import Selection


async def prepare(plan: Plan, spec: DiffSpec) -> None:
    sides = (spec.a, spec.b)
    if sides == ("-", "-"):
        raise UsageError("Cannot compare", "stdin can be read only once", "Name a file or a table")
    if spec.start_key or spec.limit:
        raise UsageError("Cannot compare a part", "the rest would look missing", "Use dynamop resume")
    if any(is_same_file(side, spec.output) for side in sides):
        raise UsageError(
            "Will not write the differences there", "it is one of the inputs", "Name another file"
        )
    tables: dict[str | int, Table] = {}
    for number, side in enumerate(sides):
        if side.startswith(TABLE_PREFIX):
            connection = await target_connection(plan) if number else spec.connection
            tables[number] = await plan.open_table(side.removeprefix(TABLE_PREFIX), connection)
        elif re.fullmatch(r"[\w-]{3,}", name := short_path(side)) and not os.path.lexists(side):
            next_step = f"For the table of that name, write {TABLE_PREFIX}{name}"
            raise UsageError(f"Cannot read {name}", "there is no such file", next_step)
    schema = next((table.schema for table in tables.values()), None)
    if not spec.key and len({table.schema.key_names for table in tables.values()}) > 1:
        raise UsageError(
            "Cannot compare", "the tables have different keys", "Say what identifies an item with --key"
        )
    names = (
        tuple(key.name for key in parse_keys(spec.key)) if spec.key else schema.key_names if schema else ()
    )
    if not names:
        plan.warnings.append("Without --key, a changed item is shown as one missing and one extra.")

    first, cursors = part_cursors(plan.cursor, 3)
    comparison, sources = Comparison(names), []
    for number, side in enumerate(sides):
        part = plan.part(cursors[number])
        if table := tables.get(number):
            read_table(part, table, Selection(), consistent=True)
        else:
            await read_file(part, side, spec.reading, schema)
        sources.append(part.pipeline.source)
        plan.pipeline.sinks.append(ForPart(number, SideSink(comparison, number)))
        plan.estimate.items = max(plan.estimate.items or 0, part.estimate.items or 0) or None
        plan.estimate.usage.read_units += part.estimate.usage.read_units
    plan.pipeline.source = Chain([*sources, DifferenceSource(comparison, cursors[2])], first)
    write_file(plan, spec.output, spec.writing, ("diff",))
    plan.pipeline.sinks[-1] = ForPart(2, plan.pipeline.sinks[-1])
    plan.title = "diff " + " ".join(os.path.basename(side.rstrip("/")) for side in sides)
    plan.done_verb, plan.fails_if_any_written = "different", True
