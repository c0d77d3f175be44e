"""Move: a copy that replaces nothing, and then a delete of each item that is still as it was read."""

from functools import partial
from typing import Any

from dynamop.dynamo.metadata import ttl_attribute
from dynamop.dynamo.table import Table
from dynamop.engine.commands.copy_ import open_ends
from dynamop.engine.pipeline.page import Skip
from dynamop.engine.planning.changing import check_all_is_meant
from dynamop.engine.planning.checks.filters import check_filter_spelling
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sinks.table.expiry import ExpiryCounter
from dynamop.engine.sinks.table.move import MoveCopySink, MoveDeleteSink
from dynamop.engine.sinks.table.own_writes import Recount
from dynamop.engine.sinks.table.replay import Replay
from dynamop.engine.specs.kinds import MoveSpec
from dynamop.engine.steps.as_read import as_read
from dynamop.engine.storage.folder import SECOND_BACKUP
from dynamop.model.errors import BadItem


async def prepare(plan: Plan, spec: MoveSpec) -> None:
    check_all_is_meant(spec, bool(spec.item_key))
    source, target, transform = await open_ends(plan, spec, consistent=not spec.dry_run)
    await check_filter_spelling(plan, spec)
    is_backed_up, sinks = not (spec.no_backup or spec.dry_run), plan.pipeline.sinks
    if transform:
        transform.judge = partial(_judge, source if target is source else None)
    sinks.append(copying := MoveCopySink(source, target, is_backed_up, spec.dry_run))
    if spec.dry_run:
        plan.done_verb = "would be moved"
        plan.facts += [("Writes", f"nothing: a dry run against {target.name}"), ("Deletes", "nothing")]
        sinks.append(DryRunSink(target))
    else:
        plan.done_verb = "moved"
        plan.facts += [
            ("Writes", f"{target.name}, replacing nothing"),
            ("Deletes", f"each item from {source.name} once it is copied, if unchanged"),
        ]
        plan.will_change(source, is_backed_up)
        if target is not source:
            plan.will_change(target, is_backed_up)
            copying.backup_name = SECOND_BACKUP
        sinks.append(MoveDeleteSink(source, target, is_backed_up))
        if transform and plan.pipeline.source.can_resume:
            plan.pipeline.steps.append(replay := Replay(source.schema.primary.keys))
            replay.targets.append(copying)
    if is_backed_up:
        sinks.append(Recount(source, "deleted"))
    if ttl := await ttl_attribute(target.transport, target.name):
        sinks.append(ExpiryCounter(ttl))
    for table in (source, target):
        plan.estimate.add_lookups(source.mean_item_bytes)  # Each copy is looked for before and after.
        plan.estimate.add_writes(source.mean_item_bytes, len(table.schema.indexes))


def _judge(one_table: Table | None, place: Any, made: list[bytes]) -> Skip | str | None:
    if not made:
        return Skip("dropped by a step, and left in the source")
    try:
        if one_table and one_table.keys.read(as_read(place)) in map(one_table.keys.checked, made):
            return "it keeps its key, so it stays where it is"
    except BadItem as error:
        return str(error)
    return None
