"""move: a copy that replaces nothing, and then a delete of each item that is still as it was read."""

from functools import partial
from typing import Any

from dynamop.dynamo.metadata import ttl_attribute
from dynamop.dynamo.table import Table
from dynamop.engine.jobs.plan import Confirmation
from dynamop.engine.pipeline.page import Skip
from dynamop.engine.pipeline.parts import Counter, Sink
from dynamop.engine.planning.changing import check_selection, open_chosen
from dynamop.engine.planning.context import Context
from dynamop.engine.planning.ends import Output, table_inlet, table_outlet
from dynamop.engine.planning.inputs.tables import describe_selection, fetched
from dynamop.engine.planning.outputs.tables import check_keys_fit
from dynamop.engine.planning.recipe import Recipe
from dynamop.engine.planning.steps import through_steps
from dynamop.engine.planning.targets import open_tables, without_own_copies
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sinks.table.expiry import ExpiryCounter
from dynamop.engine.sinks.table.move import MoveCopySink, MoveDeleteSink
from dynamop.engine.sinks.table.own_writes import Recount
from dynamop.engine.sinks.table.replay import Replay
from dynamop.engine.specs.kinds import MoveSpec
from dynamop.engine.steps.fetch import as_read
from dynamop.model.errors import BadItem
from dynamop.model.text import plural


async def plan_move(context: Context, spec: MoveSpec) -> Recipe:
    check_selection(spec)
    asked = table_outlet(spec.to, spec.create, spec.key, may_be_input=True)
    (inlet,), (outlet,) = await open_tables(context, [table_inlet(spec.table)], [asked])
    table, target = inlet.table, outlet.table
    assert table and target
    source = await open_chosen(context, spec, table, is_consistent=not spec.dry_run)
    source = without_own_copies(context, source if source.scan else fetched(source, table), target)
    await check_keys_fit(context, target, source)
    if context.has_steps:
        judge = partial(_judge, table if target is table else None)
        source = await through_steps(context, source, target.schema.key_names, judge)
    copying = MoveCopySink(table, target, context.is_backed_up, spec.dry_run)
    if spec.dry_run:
        last: Sink = DryRunSink(target)
        context.facts += [("Writes", f"nothing: a dry run against {target.name}"), ("Deletes", "nothing")]
    else:
        last = MoveDeleteSink(table, target, context.is_backed_up)
        context.facts += [
            ("Writes", f"{target.name}, replacing nothing"),
            ("Deletes", f"each item from {table.name} once it is copied, if unchanged"),
        ]
        context.will_change(table)
        if target is not table:
            copying.backup_name = context.will_change(target)
        if context.steps and context.can_resume:
            source = source.then(Replay(table.schema.primary.keys, [copying]))
    counters: list[Counter] = [Recount(table, "deleted")] if context.is_backed_up else []
    if ttl := await ttl_attribute(target.transport, target.name):
        counters.append(ExpiryCounter(ttl))
    for each in (table, target):
        source.estimate.add_lookups(table.mean_item_bytes)  # Each copy is looked for before and after.
        source.estimate.add_writes(table.mean_item_bytes, each.schema)
    items = describe_selection(spec.selection, table.schema) if source.scan else plural(len(spec.item_key))
    deletes = f"Items: {items}\n\nEach is deleted from {spec.table} once its copy is in {spec.to}."
    confirmation = Confirmation(f"Move these items to {spec.to}?", deletes=deletes, name_to_type=spec.table)
    output = Output(
        name=target.name, sinks=(copying, last), counters=tuple(counters), creation=outlet.creation
    )
    return Recipe(f"move {table.name} → {target.name}", "moved", source, [output], confirmation=confirmation)


def _judge(one_table: Table | None, place: Any, made: list[bytes]) -> Skip | str | None:
    if not made:
        return Skip("dropped by a step, and left in the source")
    try:
        if one_table and one_table.keys.read(as_read(place)) in map(one_table.keys.checked, made):
            return "it keeps its key, so it stays where it is"
    except BadItem as error:
        return str(error)
    return None
