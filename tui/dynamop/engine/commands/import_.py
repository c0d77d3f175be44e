"""Import: a file to a table."""

from dynamop.engine.inputs import read_file
from dynamop.engine.outputs import write_table
from dynamop.engine.plan import Plan
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.specs import ImportSpec
from dynamop.engine.targets import fit_records_to_table, open_target


async def prepare(plan: Plan, spec: ImportSpec) -> None:
    table = await open_target(plan, spec.table, spec.connection, spec.create, spec.key)
    reader = read_supplied(plan) or await read_file(plan, spec.input, spec.reading, table.schema)
    sample = plan.sample
    if plan.has_steps:
        from dynamop.engine.steps.setup import add_steps

        await add_steps(plan, table.schema.key_names, table.schema.key_names)
        plan.sample = []  # The table is not offered these, but what the steps make of them.
    fit_records_to_table(plan, reader, table)
    await write_table(plan, table, spec.if_exists, not spec.no_backup, spec.dry_run)
    plan.sample = sample
    plan.title = f"import {reader.name} → {table.name}" + (" (dry run)" if spec.dry_run else "")
