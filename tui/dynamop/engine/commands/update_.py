"""Update: a table, through steps and a review unless it is forced, back to itself."""

from functools import partial
from typing import Any

from dynamop.dynamo.table import Table
from dynamop.dynamo.writing.rules import UNCERTAIN
from dynamop.engine.pipeline.page import Page, Skip
from dynamop.engine.planning.changing import add_change, check_all_is_meant, rely_on_backup
from dynamop.engine.planning.checks.filters import check_filter_spelling
from dynamop.engine.planning.inputs import check_one_way_to_select
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.steps import add_steps
from dynamop.engine.sinks.table.base import UNCHANGED
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sinks.table.own_writes import OURS, Recount, WithoutOwnWrites
from dynamop.engine.sinks.table.update import UpdateSink
from dynamop.engine.specs.kinds import UpdateSpec
from dynamop.engine.steps.analysis import is_repeatable, names_used
from dynamop.engine.steps.as_read import as_read, before_and_after, read_items, read_listed_items
from dynamop.engine.storage.history import Story
from dynamop.engine.storage.journal import change
from dynamop.model.changes import Left, agree, written_names
from dynamop.model.errors import BadItem, UsageError

_UNCHANGED = Skip(UNCHANGED.cause)


class _ChangePreview(DryRunSink):
    """Previews each change as a backup's line, which holds the item before and after."""

    async def commit(self, page: Page) -> None:
        room = self._previewed - len(self._preview)
        self._preview += [change(*pair) for pair in before_and_after(page)[:room]]


def check_has_steps(spec: UpdateSpec, has_steps: bool) -> None:
    if not has_steps:
        raise UsageError(
            f"Cannot update {spec.table}",
            "nothing says what to change",
            "Give --set, --remove or another step",
        )


async def prepare(plan: Plan, spec: UpdateSpec) -> None:
    check_has_steps(spec, plan.has_steps)
    if plan.supplied.map or not all(map(is_repeatable, spec.steps)):
        # In the table's own order, the cursor of a clean stop is past every item that was updated.
        rely_on_backup(plan, spec, "keeps these steps from applying twice", not spec.selection.index)
    check_all_is_meant(spec, bool(spec.item_key or spec.input))
    table = await plan.open_table(spec.table)
    source = None
    if spec.input:
        check_one_way_to_select(spec.selection, input=spec.input, item_key=spec.item_key)
        await read_listed_items(plan, table, spec.input, spec.reading)
    else:
        source = read_items(plan, table, spec.selection, spec.item_key, consistent=not spec.dry_run)
    if source:
        source.read_on_demand()
    await check_filter_spelling(plan, spec)
    is_backed_up = not (spec.no_backup or spec.dry_run)
    if is_backed_up and (plan.folder or spec.selection.index):  # An update can move an item on in an index.
        plan.pipeline.steps.append(WithoutOwnWrites(table, _met_again))
    transform = await add_steps(plan, table.schema.key_names, table.schema.key_names)
    sink = partial(UpdateSink, as_read=as_read, inputs=None if plan.supplied.map else names_used(spec.steps))
    add_change(plan, spec, table, source, "updated", sink, _ChangePreview)
    transform.judge, transform.is_reviewed = partial(_judge, table), plan.is_reviewed
    if is_backed_up:
        plan.pipeline.sinks.append(Recount(table, "replaced"))


def _met_again(story: Story, item: bytes) -> Left | None:
    """An update that was begun is made again only if what it was to change is all as it was."""
    old, new = story.original or b"{}", story.ours[-1] or b"{}"
    if agree(item, old, names := written_names(old, new)):
        return None
    return OURS if agree(item, new, names) else UNCERTAIN


def _judge(table: Table, place: Any, made: list[bytes]) -> Skip | str | None:
    if len(made) != 1:
        return "the steps made several items of it; use copy or move for that" if made else None
    changed = written_names(as_read(place), made[0])
    if moved := [name for name in changed if name in table.schema.key_names]:
        return f"{moved[0]} is part of its key, which only move can change"
    try:
        table.keys.check_index_keys(made[0])
    except BadItem as error:
        return str(error)
    return None if changed else _UNCHANGED
