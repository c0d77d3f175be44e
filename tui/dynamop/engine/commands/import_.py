"""Import: a file to a table."""

import orjson

from dynamop.dynamo.table import Table
from dynamop.engine.inputs import read_file
from dynamop.engine.outputs import write_table
from dynamop.engine.plan import NOT_YET_MADE, Plan
from dynamop.engine.sources.spread import SpreadSource
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.specs import ImportSpec
from dynamop.engine.targets import open_target
from dynamop.model.errors import BadItem, UsageError


async def prepare(plan: Plan, spec: ImportSpec) -> None:
    table = await open_target(plan, spec.table, spec.connection, spec.create, spec.key)
    reader = read_supplied(plan) or await read_file(plan, spec.input, spec.reading, table.schema)
    sample = plan.sample
    if plan.has_steps:
        from dynamop.engine.steps.setup import add_steps

        await add_steps(plan, table.schema.key_names, table.schema.key_names)
        plan.sample = []  # The table is not offered these, but what the steps make of them.
    elif table.schema.primary.sort and spec.limit is None:  # Otherwise no two items share a partition.
        plan.pipeline.source = SpreadSource(reader, plan.cursor, table.keys)
    if table.schema.identity == NOT_YET_MADE and plan.sample:
        _check_key_fits(table, plan.sample)
    await write_table(plan, table, spec.if_exists, not spec.no_backup, spec.dry_run)
    plan.sample = sample
    plan.title = f"import {reader.name} → {table.name}" + (" (dry run)" if spec.dry_run else "")


def _check_key_fits(table: Table, sample: list[bytes]) -> None:
    """A table's key can never change, so none is made that would refuse every record."""
    causes = []
    for item in sample:
        try:
            return table.schema.check_key(orjson.loads(item))
        except BadItem as error:
            causes.append(str(error))
    cause = f"no record at the start of the input fits that key: {causes[0]}"
    raise UsageError(f"Will not create {table.name}", cause, "Correct --key, giving a type as in id:N")
