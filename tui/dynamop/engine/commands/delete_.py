"""Delete: a table, through a review unless it is forced, to nothing."""

from collections.abc import Callable
from functools import partial

import orjson

from dynamop.dynamo.table import Table
from dynamop.engine.planning.changing import add_change, check_all_is_meant
from dynamop.engine.planning.checks.filters import check_filter_spelling
from dynamop.engine.planning.inputs import check_one_way_to_select, read_file, read_keys, read_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.file.appending import FileSink
from dynamop.engine.sinks.table.delete import DeleteSink
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sources.supplied import read_supplied
from dynamop.engine.specs.kinds import DeleteSpec
from dynamop.engine.steps.fetch import Fetch
from dynamop.files.json.writer import LAYOUTS
from dynamop.model.errors import UsageError


async def prepare(plan: Plan, spec: DeleteSpec) -> None:
    if spec.steps:
        raise UsageError(
            f"Cannot use --{spec.steps[0].name}", "delete takes no steps", "Select the items with --filter"
        )
    check_one_way_to_select(spec.selection, input=spec.input, item_key=spec.item_key)
    by_key = bool(spec.input or spec.item_key)
    check_all_is_meant(spec, by_key)
    if spec.all and by_key:
        plan.warnings.append("Only the keys given are deleted. For --all to mean the table, add </dev/null.")
    table, source = await plan.open_table(spec.table), None
    is_shown = spec.dry_run or not spec.force
    if spec.input:
        if not read_supplied(plan):
            await read_file(plan, spec.input, spec.reading, table.schema)
        plan.estimate.add_lookups(table.mean_item_bytes)
    elif spec.item_key:
        read_keys(plan, table, spec.item_key)
    else:
        source = read_table(plan, table, spec.selection, consistent=not is_shown)
        if not (spec.dry_run or source.access.is_filtered):
            source.read_on_demand()
    await check_filter_spelling(plan, spec)
    if by_key and is_shown:
        plan.pipeline.steps.append(Fetch(table))
    add_change(
        plan,
        spec,
        table,
        source,
        "deleted",
        partial(DeleteSink, gets_keys=by_key and not is_shown),
        DryRunSink,
    )
    if spec.format in ("full", "keys"):
        _print_items(plan, table, keys_only=spec.format == "keys")


def _keys_only(names: tuple[str, ...], encode: Callable[[list[bytes]], bytes], items: list[bytes]) -> bytes:
    return encode([orjson.dumps({name: item[name] for name in names}) for item in map(orjson.loads, items)])


def _print_items(plan: Plan, table: Table, keys_only: bool) -> None:
    layout = LAYOUTS["json"]
    if keys_only:
        layout = layout._replace(encode=partial(_keys_only, table.schema.key_names, layout.encode))
    plan.pipeline.sinks.append(FileSink("-", layout, plan.workspace.jobs, appends=False))
