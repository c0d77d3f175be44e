"""The sources that commands share, each added to a plan with its facts and its estimate."""

import asyncio
from collections import defaultdict
from contextlib import closing
from typing import Any

import orjson
from msgspec.structs import replace

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.estimate import Estimate, estimate_reading
from dynamop.engine.planning.clock import fixed_now
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.sampling import sample_items
from dynamop.engine.planning.stores import store_for
from dynamop.engine.sources.records import ListReader, RecordSource
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.command_line import short_path
from dynamop.files.formats import open_reader
from dynamop.files.options import ReadOptions
from dynamop.files.records import Column, Reader, convert_all
from dynamop.files.tabular.columns import ColumnTyping
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.schema import Schema
from dynamop.model.selection import Selection, resolve
from dynamop.model.text import byte_size, plural, shorten, visible

_COLUMNS_SHOWN = 40
_SMALL_LIMIT = 20_000  # Up to here one segment is as quick, and its cursor is a plain key.


def describe_selection(selection: Selection, schema: Schema) -> str:
    index = schema.index(selection.index)
    parts = [f"{key.name} = {text}" for key, text in zip(index.partition, selection.pk, strict=False)]
    for key, text in zip(index.sort, selection.sk, strict=False):
        parts.append(
            f"{key.name} {text}" if text.lstrip()[:1] in "<>=" or "(" in text else f"{key.name} = {text}"
        )
    if selection.filter:
        parts.append(
            f"({selection.filter})" if parts and " or " in selection.filter.lower() else selection.filter
        )
    return (" AND ".join(parts) or "every item") + (f", in {index.name}" if index.name else "")


def read_table(
    plan: Plan, table: Table, selection: Selection, consistent: bool = False, count_only: bool = False
) -> TableSource:
    """`consistent` asks for consistent reads wherever the index allows them."""
    if consistent and not table.schema.index(selection.index).is_global:
        selection = replace(selection, consistent=True)
    access, limit = resolve(selection, table.schema, fixed_now(plan, selection.filter)), plan.spec.limit
    is_small = limit is not None and limit <= _SMALL_LIMIT and not access.is_filtered
    source = TableSource(
        table,
        access,
        plan.cursor,
        plan.checkpoint.progress,
        segments=1 if is_small else None,
        page_items=limit if is_small else None,
        count_only=count_only,
    )
    plan.pipeline.source, plan.estimate = source, estimate_reading(access, limit)
    plan.facts += [
        ("Items", describe_selection(selection, table.schema)),
        ("Reads", f"{table.name}: {access}"),
    ]
    return source


def check_one_way_to_select(selection: Selection, **others: Any) -> None:
    given = [f"--{name.replace('_', '-')}" for name, value in others.items() if value]
    if selection.narrows or selection.index:
        given.append("a selection (--pk, --sk, --index, --filter)")
    if len(given) > 1:
        raise UsageError(
            f"Cannot combine {' with '.join(given)}", "each names the items by itself", "Give one"
        )


def read_keys(plan: Plan, table: Table, keys: tuple[str, ...]) -> None:
    plan.pipeline.source = RecordSource(ListReader(keys, table.schema), plan.cursor)
    plan.estimate = Estimate(len(keys))
    plan.estimate.add_lookups(table.mean_item_bytes)
    plan.facts.append(("Items", f"{plural(len(keys))}, by key"))


def typed_key(table: Table, text: str) -> bytes:
    reader = ListReader((text,), table.schema)
    items, causes = convert_all(reader.convert, [record for it in reader.batches() for record in it.records])
    try:
        if not items:
            raise BadItem(causes.get(0, "it is empty"))
        table.keys.checked(items[0])
    except BadItem as error:
        next_step = f"Give a JSON object with {' and '.join(map(str, table.schema.primary.keys))}"
        raise UsageError("Cannot use --item-key", str(error), next_step) from None
    return items[0]


async def read_file(plan: Plan, path: str, options: ReadOptions, schema: Schema | None) -> Reader:
    """`schema` is the table that the records are meant for, if there is one."""
    if plan.supplied.reader:
        share = await asyncio.to_thread(plan.supplied.reader, plan)
        plan.pipeline.source = RecordSource(share, plan.cursor)
        return share
    steps = getattr(plan.spec, "steps", ())
    renames = [step.argument for step in steps if step.name == "rename"]
    typing = ColumnTyping(options, schema, renames, needs_keys=len(renames) == len(steps))
    reader = await asyncio.to_thread(open_reader, path, typing, store_for(plan, path))
    plan.pipeline.source = RecordSource(reader, plan.cursor)
    if reader.has_deletes and (plan.spec.command != "import" or steps):
        cause = "an incremental export also deletes items, which only a plain import can do"
        raise UsageError(f"Cannot read {reader.name}", cause, "Use dynamop import, without steps")
    if reader.identity is not None:
        plan.identities[f"the input {reader.name}"] = reader.identity
    table = next((table for table in plan.tables if schema and table.name == schema.name), None)
    if reader.has_text_cells and schema:
        typing.stored = await _stored_types(plan, schema, table)
    size = "" if reader.size is None else f", {byte_size(reader.size)}"
    plan.facts.append(("Reads", f"{'stdin' if path == '-' else short_path(path)}{size}"))
    if not reader.is_pipe:
        is_written_as_read = plan.spec.command in ("import", "pipe") and not plan.has_steps
        await asyncio.to_thread(_sample, plan, reader, table if is_written_as_read else None)
    plan.facts += [("Column", _described(column)) for column in reader.columns[:_COLUMNS_SHOWN]]
    if len(reader.columns) > _COLUMNS_SHOWN:
        plan.facts.append(("Column", f"and {len(reader.columns) - _COLUMNS_SHOWN:,} more"))
    plan.warnings += reader.warnings
    return reader


def _described(column: Column) -> str:
    samples = ", ".join(shorten(sample, 20) for sample in column.samples) or "no values"
    return visible(f"{column.name} ({column.type}, {column.why}): {samples}")


async def _stored_types(plan: Plan, schema: Schema, table: Table | None) -> dict[str, str]:
    """The type of each attribute that has just one among the table's first items.

    A resumed job goes by what its first run saw, as its own writes have changed the table since.
    """
    subject = f"the attribute types of {schema.name}"
    types: dict[str, set[str]] = defaultdict(set)
    if plan.folder:
        plan.identities[subject] = plan.folder.record.identities.get(subject, "{}")
        return dict(orjson.loads(plan.identities[subject]))
    for item in await sample_items(table) if table else ():
        for name, value in item.items():
            types[name] |= value.keys() - {"NULL"}
    stored = {name: kinds.pop() for name, kinds in types.items() if len(kinds) == 1}
    plan.identities[subject] = orjson.dumps(stored).decode()
    return stored


def _sample(plan: Plan, reader: Reader, target: Table | None) -> None:
    """`target` is a table that is offered the records just as they are read."""
    if not (plan.spec.cluster and reader.can_check_apart):  # Then the workers check it.
        reader.check()
    with closing(reader.batches()) as batches:  # type: ignore[type-var]
        batch = next((batch for batch in batches if batch.records), None)
    plan.estimate = Estimate(0)
    if not batch:
        plan.warnings.append(f"{reader.name} holds no records.")
    else:
        plan.sample, causes = convert_all(reader.convert, batch.records[:1000])
        items = reader.count or round(len(batch.records) / max(batch.fraction, 1e-9))
        plan.estimate = Estimate(min(items, plan.spec.limit or items))
        converted = [at for at in range(len(plan.sample) + len(causes)) if at not in causes]
        for at, item in zip(converted, plan.sample, strict=True):
            try:
                if target:
                    target.keys.checked(item)
                    target.keys.check_index_keys(item)
            except BadItem as error:
                causes[at] = str(error)
        for at, cause in sorted(causes.items())[:1]:
            among = f"{len(causes):,} of the first {plural(min(1000, len(batch.records)), 'record')}"
            plan.warnings.append(f"{among} will be rejected. Line {batch.places[at][1]}: {cause}.")
