"""Import: a file to a table."""

from dynamop.engine.inputs import read_file
from dynamop.engine.outputs import write_table
from dynamop.engine.plan import Plan
from dynamop.engine.sources.spread import SpreadSource
from dynamop.engine.specs import ImportSpec


async def prepare(plan: Plan, spec: ImportSpec) -> None:
    table = await plan.open_table(spec.table)
    reader = await read_file(plan, spec.input, spec.reading, table.schema)
    if (
        table.schema.primary.sort and spec.limit is None
    ):  # Without a sort key, no two items share a partition key.
        plan.pipeline.source = SpreadSource(reader, plan.cursor, table.keys)
    await write_table(plan, table, spec.if_exists, not spec.no_backup, spec.dry_run)
    plan.title = f"import {reader.name} → {table.name}" + (" (dry run)" if spec.dry_run else "")
