"""Slips that make a test true of every item or of none: `stat <> 'live'`, or now() against a date in text."""

import difflib
import re
from collections.abc import Iterator

from msgspec.structs import replace

from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.sampling import sample_items
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.kinds import DeleteSpec, MoveSpec, UpdateSpec
from dynamop.engine.steps.analysis import may_change
from dynamop.model.errors import UsageError
from dynamop.model.filters.evaluate import matches, value_at
from dynamop.model.filters.syntax import NOW
from dynamop.model.filters.tree import Condition, Literal, Logic, Path, Size, Term
from dynamop.model.text import plural
from dynamop.model.values import Item, Value

_NEAR = 0.7
_EPOCH_SECONDS = 1e8, 1e11  # From 1973 on. As milliseconds, any later time is beyond them.
_WRITE_THE_TIME = "Write the time as that attribute does."


def _met_by_absence(condition: Condition, is_negated: bool = False) -> Iterator[Term]:
    if isinstance(condition, Logic):
        for child in condition.conditions:
            yield from _met_by_absence(child, is_negated != (condition.operator == "NOT"))
    elif matches(condition, {}) != is_negated:
        yield condition


def _compared_with_times(condition: Condition) -> Iterator[Path]:
    if isinstance(condition, Logic):
        for child in condition.conditions:
            yield from _compared_with_times(child)
    elif any(isinstance(it, Literal) and _is_seconds(it.value) for it in condition.operands):
        yield from (it for it in condition.operands if isinstance(it, Path))


def _is_seconds(value: Value) -> bool:
    return _EPOCH_SECONDS[0] <= float(value.get("N", 0)) < _EPOCH_SECONDS[1]


def _other_time(path: Path, items: list[Item]) -> str | None:
    """What an attribute holds, if that is never epoch seconds."""
    values = [value for item in items if (value := value_at(path, item))]
    if any(map(_is_seconds, values)):
        return None
    if any(float(value.get("N", 0)) >= _EPOCH_SECONDS[1] for value in values):
        return "far larger numbers"
    return "text" if any("S" in value for value in values) else None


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
    has_now = re.search(NOW, spec.selection.filter, re.IGNORECASE)
    times = list(dict.fromkeys(_compared_with_times(source.access.guard))) if has_now else []
    items = await sample_items(source.table, unfiltered) if suspects or times else []
    first = f"the first {plural(len(items))}"
    mistakes = [
        (f"none of {first} has {wrong}, so that test is true of them all", f"Did you mean {right}?", wrong)
        for wrong, right in filter(None, (_misspelling(path, items) for path in suspects))
    ] + [
        (f"now() is in epoch seconds, but in {first} {path.parts[-1]} holds {held}", _WRITE_THE_TIME, "now()")
        for path in times
        if (held := _other_time(path, items))
    ]
    for cause, advice, doubted in mistakes:
        if spec.force and not spec.dry_run:
            next_step = f"{advice} If {doubted} is right, add --all"
            raise UsageError(f"Will not {spec.command} by that filter", cause, next_step)
        plan.warnings.append(f"Check the filter: {cause}. {advice}")
