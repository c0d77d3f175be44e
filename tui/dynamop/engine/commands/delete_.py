"""Delete: a table, through a review unless it is forced, to nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import orjson

from dynamop.dynamo.table import Table
from dynamop.engine.inputs import check_one_way_to_select, read_file, read_keys, read_table
from dynamop.engine.misspelling import check_filter_spelling
from dynamop.engine.plan import Plan
from dynamop.engine.sinks.delete import DeleteSink
from dynamop.engine.sinks.dry_run import DryRunSink
from dynamop.engine.sinks.file import FileSink
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs import DeleteSpec, MoveSpec, UpdateSpec
from dynamop.engine.steps.fetch import Fetch
from dynamop.engine.steps.review import Review
from dynamop.files.json_writer import LAYOUTS
from dynamop.model.errors import UsageError

_SEGMENTS_AHEAD = 4  # Deleting is slower than reading, and a page that waits must be read again.


async def prepare(plan: Plan, spec: DeleteSpec) -> None:
    check_one_way_to_select(spec.selection, input=spec.input, item_key=spec.item_key)
    by_key = bool(spec.input or spec.item_key)
    check_all_is_meant(spec, by_key)
    table = await plan.open_table(spec.table)
    plan.title = f"delete {table.name}" + (" (dry run)" if spec.dry_run else "")
    plan.is_reviewed = not (spec.force or spec.dry_run)
    if spec.all and by_key:
        plan.warnings.append("Only the keys given are deleted. For --all to mean the table, add </dev/null.")
    source = None
    if spec.input:
        if not read_supplied(plan):
            await read_file(plan, spec.input, spec.reading, table.schema)
        plan.estimate.add_lookups(table.mean_item_bytes)
    elif spec.item_key:
        read_keys(plan, table, spec.item_key)
    else:
        source = read_table(plan, table, spec.selection, consistent=not (plan.is_reviewed or spec.dry_run))
    await check_filter_spelling(plan, spec)
    if by_key and (plan.is_reviewed or spec.dry_run):
        plan.pipeline.steps.append(Fetch(table))
    if plan.is_reviewed:
        add_review(plan, source, spec.page_size, spec.no_count)
    if spec.dry_run:
        plan.done_verb = "would be deleted"
        plan.pipeline.sinks.append(DryRunSink(table, previewed=spec.page_size))
    else:
        plan.done_verb = "deleted"
        plan.will_change(table, not spec.no_backup)
        plan.pipeline.sinks.append(
            DeleteSink(table, source.access.guard if source else None, not spec.no_backup)
        )
        if source and not source.access.is_filtered:
            source.width = source.widest = min(source.width, _SEGMENTS_AHEAD)
    plan.estimate.add_writes(table.mean_item_bytes, len(table.schema.indexes))
    if spec.format in ("full", "keys"):
        _print_items(plan, table, keys_only=spec.format == "keys")


def check_all_is_meant(spec: DeleteSpec | MoveSpec | UpdateSpec, by_key: bool) -> None:
    if spec.force and not (spec.dry_run or spec.all or by_key or spec.selection.narrows):
        raise UsageError(
            f"Will not {spec.command} every item of {spec.table}",
            "there is no --pk, --sk, --filter or input of keys",
            "Select the items, or add --all",
        )


def add_review(plan: Plan, source: TableSource | None, page_size: int | None, no_count: bool) -> None:
    plan.pipeline.source.drains = False
    count: Callable[[], Any] | int | None = None
    if source and not no_count:
        count = TableSource(source.table, source.access, plan.cursor, count_only=True).read
    elif not source and not plan.cursor and (plan.estimate.items or 0) <= 1000:
        count = plan.estimate.items  # So few keys were all read for the plan.
    plan.pipeline.steps.append(Review(page_size, source, count))


def _keys_only(names: tuple[str, ...], encode: Callable[[list[bytes]], bytes], items: list[bytes]) -> bytes:
    return encode([orjson.dumps({name: item[name] for name in names}) for item in map(orjson.loads, items)])


def _print_items(plan: Plan, table: Table, keys_only: bool) -> None:
    layout = LAYOUTS["json"]
    if keys_only:
        layout = layout._replace(encode=partial(_keys_only, table.schema.key_names, layout.encode))
    plan.pipeline.sinks.append(FileSink("-", layout, plan.workspace.jobs, appends=False))
