"""Copy: a table, through steps, to another table or to new keys in the same one."""

from typing import NamedTuple

from dynamop.dynamo.table import Table
from dynamop.engine.planning.changing import rely_on_backup
from dynamop.engine.planning.outputs import write_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.sampling import sample_items
from dynamop.engine.planning.steps import add_steps
from dynamop.engine.planning.targets import open_target, target_connection
from dynamop.engine.sinks.table.own_writes import OURS, WithoutOwnWrites
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.kinds import CopySpec, TransferSpec
from dynamop.engine.steps.analysis import may_change
from dynamop.engine.steps.as_read import read_items
from dynamop.engine.steps.transform import Transform
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.text import plural


class Ends(NamedTuple):
    source: Table
    target: Table  # The very same object, when both are one table.
    transform: Transform | None


async def open_ends(plan: Plan, spec: TransferSpec, consistent: bool) -> Ends:
    """All but the sinks that write."""
    source = await plan.open_table(spec.table)
    reading = read_items(plan, source, spec.selection, spec.item_key, consistent)
    target = await open_target(
        plan, spec.to, await target_connection(plan), spec.create, spec.key, source.schema
    )
    plan.title = f"{spec.command} {source.name} → {target.name}" + (" (dry run)" if spec.dry_run else "")
    problem = f"Will not {spec.command} {source.name} onto itself"
    if target.schema.identity == source.schema.identity:
        if not spec.dry_run:
            target.transport.check_writable()  # It may have been named through a read-only profile.
        target = source
        if not (plan.supplied.map or may_change(spec.steps, source.schema.key_names)):
            next_step = "Name another table with --to, or change a key with a step such as --set"
            raise UsageError(problem, "both ends are one table, and no step changes a key", next_step)
        rely_on_backup(plan, spec, "tells its copies from the other items")
        if not spec.dry_run:
            plan.pipeline.steps.append(
                WithoutOwnWrites(source, lambda story, _: OURS if story.ours[-1] else None)
            )
    elif source.schema.shares_items_with(target.schema):
        raise UsageError(problem, "the two are replicas of one global table", "Name another table with --to")
    if reading and not (plan.folder or plan.cursor):
        await _check_items_have_keys(plan, spec, reading, target)
    transform = (
        await add_steps(plan, source.schema.key_names, target.schema.key_names) if plan.has_steps else None
    )
    return Ends(source, target, transform)


async def _check_items_have_keys(plan: Plan, spec: TransferSpec, reading: TableSource, target: Table) -> None:
    names, access = target.schema.key_names, reading.access
    if (
        target.schema.primary.keys == reading.table.schema.primary.keys
        or access.is_partial
        or plan.supplied.map
        or may_change(spec.steps, names)
        or any(step.name == "where" for step in spec.steps)
    ):
        return
    causes = []
    for item in await sample_items(reading.table, access):
        try:
            target.schema.check_key(item)
            return
        except BadItem as error:
            # The cause may quote a value, which the steps may be there to hide.
            causes.append("" if spec.steps else f": {error}")
    if causes:
        key = " and ".join(map(str, target.schema.primary.keys))
        raise UsageError(
            f"Will not {spec.command} to {target.name}",
            f"none of the first {plural(len(causes))} fits its key, {key}{causes[0]}",
            "Make the key with --rename or --set, or select the items that have it with --filter",
        )


async def prepare(plan: Plan, spec: CopySpec) -> None:
    source, target, _ = await open_ends(plan, spec, consistent=False)
    if target is source and spec.if_exists in ("replace", "merge"):
        cause = "inside one table it could change items that are yet to be copied"
        raise UsageError(
            f"Cannot use --if-exists {spec.if_exists}", cause, "Use skip or fail, or change items with update"
        )
    if_exists = spec.if_exists or ("fail" if target is source else "replace")
    await write_table(plan, target, if_exists, not spec.no_backup, spec.dry_run)
    lost = [name for name in source.schema.key_names if name not in target.schema.key_names]
    if lost and not (plan.supplied.map or may_change(spec.steps, target.schema.key_names)):
        key = " and ".join(target.schema.key_names)
        plan.warnings.append(
            f"The key of {target.name} lacks {lost[0]}. Of items with one {key}, it keeps one."
        )
    plan.done_verb = "would be copied" if spec.dry_run else "copied"
