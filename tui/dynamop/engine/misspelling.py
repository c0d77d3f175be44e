"""A misspelt name in a test such as `stat <> 'live'`, which is then true of every item."""

import difflib
from collections.abc import Iterator

from msgspec.structs import replace

from dynamop.engine.plan import Plan
from dynamop.engine.sampling import sample_items
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs import DeleteSpec, MoveSpec, UpdateSpec
from dynamop.engine.steps.reach import may_change
from dynamop.model.errors import UsageError
from dynamop.model.filters.evaluate import matches, value_at
from dynamop.model.filters.tree import Condition, Literal, Logic, Path, Size, Term
from dynamop.model.text import plural
from dynamop.model.values import Item

_NEAR = 0.7


def _met_by_absence(condition: Condition, is_negated: bool = False) -> Iterator[Term]:
    if isinstance(condition, Logic):
        for child in condition.conditions:
            yield from _met_by_absence(child, is_negated != (condition.operator == "NOT"))
    elif matches(condition, {}) != is_negated:
        yield condition


def _misspelling(path: Path, items: list[Item]) -> tuple[str, str] | None:
    """The first name on the path that no item has, and one like it that some item does."""
    for depth, part in enumerate(path.parts):
        if isinstance(part, str):
            holders = (value_at(Path(path.parts[:depth]), item) or {} for item in items)
            names = {name for holder in holders for name in holder.get("M", ())}
            if part not in names:
                by_lower = {name.lower(): name for name in sorted(names)}
                close = difflib.get_close_matches(part.lower(), by_lower, 1, _NEAR)
                return (part, by_lower[close[0]]) if close else None
    return None


def _is_backfill(plan: Plan, test: Term, path: Path) -> bool:
    if not isinstance(plan.spec, UpdateSpec) or not test.operator.endswith("exists"):
        return False
    return bool(plan.supplied.map) or may_change(plan.spec.steps, (str(path.parts[0]),))


async def check_filter_spelling(plan: Plan, spec: DeleteSpec | MoveSpec | UpdateSpec) -> None:
    """Refuses a forced job, and warns any other. One that has begun has changed what a sample shows."""
    source = plan.pipeline.source
    if not isinstance(source, TableSource) or not spec.selection.filter or not source.access.guard:
        return
    if spec.all or plan.folder or plan.cursor:
        return
    suspects = [
        path
        for test in _met_by_absence(source.access.guard)
        for operand in test.operands
        if not isinstance(operand, Literal)
        and not _is_backfill(plan, test, path := operand.path if isinstance(operand, Size) else operand)
    ]
    unfiltered = None if source.access.is_partial else replace(source.access, sent=None, local=None)
    items = await sample_items(source.table, unfiltered) if suspects else []
    for wrong, right in filter(None, (_misspelling(path, items) for path in suspects)):
        cause = f"none of the first {plural(len(items))} has {wrong}, so that test is true of them all"
        if spec.force and not spec.dry_run:
            next_step = f"Did you mean {right}? If {wrong} is right, add --all"
            raise UsageError(f"Will not {spec.command} by that filter", cause, next_step)
        plan.warnings.append(f"Check the filter: {cause}. Did you mean {right}?")
