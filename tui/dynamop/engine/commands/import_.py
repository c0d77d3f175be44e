"""Import: a file to a table."""

from contextlib import suppress

import orjson

from dynamop.dynamo.refusals import Denied
from dynamop.dynamo.table import Table
from dynamop.engine.inputs import read_file
from dynamop.engine.outputs import write_table
from dynamop.engine.plan import NOT_YET_MADE, Plan
from dynamop.engine.sampling import sample_items
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.specs import ImportSpec
from dynamop.engine.steps.reach import may_change
from dynamop.engine.targets import fit_records_to_table, open_target
from dynamop.files.many import ManyReader
from dynamop.files.records import Reader
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.text import shorten

_KEYS_LOOKED_UP = 100


async def prepare(plan: Plan, spec: ImportSpec) -> None:
    table = await open_target(plan, spec.table, spec.connection, spec.create, spec.key)
    reader = read_supplied(plan) or await read_file(plan, spec.input, spec.reading, table.schema)
    if spec.cluster and spec.if_exists == "merge" and isinstance(reader, ManyReader) and reader.paths[1:]:
        cause = "records with one key must be merged in the order of their files"
        raise UsageError("Cannot merge several files on a cluster", cause, "Run it without --cluster")
    sample = plan.sample
    if plan.has_steps:
        from dynamop.engine.steps.setup import add_steps

        await add_steps(plan, table.schema.key_names, table.schema.key_names)
        plan.sample = []  # The table is not offered these, but what the steps make of them.
    fit_records_to_table(plan, reader, table)
    await write_table(plan, table, spec.if_exists, not spec.no_backup, spec.dry_run)
    if spec.if_exists == "replace" and reader.columns and table.schema.identity != NOT_YET_MADE:
        await _warn_of_losses(plan, spec, reader, table)
    plan.sample = sample
    plan.title = f"import {reader.name} → {table.name}" + (" (dry run)" if spec.dry_run else "")


async def _warn_of_losses(plan: Plan, spec: ImportSpec, reader: Reader, table: Table) -> None:
    """A sheet with only some columns looks like an update, but each row replaces a whole item."""
    if plan.folder or plan.supplied.reader:
        return
    keys, found = set(), {}
    for item in plan.sample[:_KEYS_LOOKED_UP]:
        with suppress(BadItem):
            keys.add(table.keys.checked(item))
    with suppress(Denied):
        found = await table.get_many(list(keys))
    items = list(map(orjson.loads, found.values()))
    if not items and (plan.has_steps or (plan.estimate.items or 0) > _KEYS_LOOKED_UP):
        items = await sample_items(table)  # The rest of the file may still replace some like these.
    lost = {name for item in items for name in item} - {column.name for column in reader.columns}
    lost = {name for name in lost if not may_change(spec.steps, (name,))}
    if lost:
        plan.warnings.append(
            f"Items that it replaces lose {shorten(', '.join(sorted(lost)), 200)}, which {reader.name} has "
            "no column for. To keep them, use --if-exists merge."
        )
