"""Import: a file to a table."""

from dynamop.engine.planning.checks.dropped_attributes import guard_other_attributes
from dynamop.engine.planning.inputs import read_file
from dynamop.engine.planning.outputs import write_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.targets import fit_records_to_table, open_target
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.specs.kinds import ImportSpec
from dynamop.files.folders.many import ManyReader
from dynamop.model.errors import UsageError


async def prepare(plan: Plan, spec: ImportSpec) -> None:
    table = await open_target(plan, spec.table, spec.connection, spec.create, spec.key)
    reader = read_supplied(plan) or await read_file(plan, spec.input, spec.reading, table.schema)
    if spec.cluster and spec.if_exists == "merge" and isinstance(reader, ManyReader) and reader.paths[1:]:
        cause = "records with one key must be merged in the order of their files"
        raise UsageError("Cannot merge several files on a cluster", cause, "Run it without --cluster")
    sample = plan.sample
    if plan.has_steps:
        from dynamop.engine.planning.steps import add_steps

        await add_steps(plan, table.schema.key_names, table.schema.key_names)
        plan.sample = []  # The table is not offered these, but what the steps make of them.
    fit_records_to_table(plan, reader, table)
    await write_table(plan, table, spec.if_exists or "replace", not spec.no_backup, spec.dry_run)
    if reader.columns and not spec.if_exists:
        next_step = "Give --if-exists merge to keep them, or --if-exists replace to drop them"
        await guard_other_attributes(plan, spec, reader, table, sample, next_step)
    plan.sample = sample
    plan.title = f"import {reader.name} → {table.name}" + (" (dry run)" if spec.dry_run else "")
