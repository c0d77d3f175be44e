"""What the commands that change a table's own items share: their guards, the review and the dry run."""

from collections.abc import Callable

from dynamop.dynamo.table import Table
from dynamop.engine.pipeline.parts import Pages, Sink
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.table.dry_run import DryRunSink
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.kinds import MoveSpec, ReviewedSpec, TransferSpec
from dynamop.engine.steps.review import Review
from dynamop.model.errors import UsageError
from dynamop.model.filters.tree import Condition

_KEYS_SAMPLED = 1000  # So few were all read for the plan, whose estimate is then exact.


def check_all_is_meant(spec: ReviewedSpec | MoveSpec, by_key: bool) -> None:
    if spec.force and not (spec.dry_run or spec.all or by_key or spec.selection.narrows):
        raise UsageError(
            f"Will not {spec.command} every item of {spec.table}",
            "there is no --pk, --sk, --filter or input of keys",
            "Select the items, or add --all",
        )


def rely_on_backup(
    plan: Plan, spec: ReviewedSpec | TransferSpec, for_what: str, has_cursor: bool = False
) -> None:
    """For a job that must know its own writes. A cursor would start a new job, which knows none."""
    if spec.no_backup:
        raise UsageError("Cannot use --no-backup", f"the job's backup is what {for_what}", "Leave it out")
    if spec.start_key and not (has_cursor or plan.folder):
        cause = f"the first job's backup is what {for_what}"
        raise UsageError("Cannot use --start-key", cause, "Use dynamop resume")
    plan.hides_cursor |= not has_cursor


def add_change(
    plan: Plan,
    spec: ReviewedSpec,
    table: Table,
    source: TableSource | None,
    done_verb: str,
    sink: Callable[[Table, Condition | None, bool], Sink],
    dry_run_sink: type[DryRunSink],
) -> None:
    """`sink` is given what must still hold of each item, and whether to back it up."""
    plan.title = f"{spec.command} {table.name}" + " (dry run)" * spec.dry_run
    plan.done_verb = "would be " * spec.dry_run + done_verb
    plan.estimate.add_writes(table.mean_item_bytes, len(table.schema.indexes))
    if spec.dry_run:
        plan.pipeline.sinks.append(dry_run_sink(table, previewed=spec.page_size))
        return
    plan.will_change(table, not spec.no_backup)
    plan.pipeline.sinks.append(sink(table, source.access.guard if source else None, not spec.no_backup))
    if not spec.force:
        plan.is_reviewed, plan.pipeline.source.drains = True, False
        plan.pipeline.steps.append(Review(spec.page_size, source, _count(plan, spec, source)))


def _count(plan: Plan, spec: ReviewedSpec, source: TableSource | None) -> Callable[[], Pages] | int | None:
    if not source:
        return None if plan.cursor or (plan.estimate.items or 0) > _KEYS_SAMPLED else plan.estimate.items
    if spec.no_count:
        return None
    return TableSource(source.table, source.access, plan.cursor, count_only=True).read
