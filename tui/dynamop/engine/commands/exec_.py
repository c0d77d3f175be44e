"""Exec: a table or a file to a shell command for each item."""

from dynamop.engine.planning.inputs import check_one_way_to_select, read_file
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.exec.command import CommandPreviewSink, CommandSink
from dynamop.engine.specs.kinds import ExecSpec
from dynamop.engine.steps.as_read import read_items
from dynamop.files.io.paths import is_same_file
from dynamop.model.errors import UsageError
from dynamop.model.text import shorten

MOST_AT_ONCE = 1000


async def prepare(plan: Plan, spec: ExecSpec) -> None:
    check_one_way_to_select(spec.selection, input=spec.input, item_key=spec.item_key)
    if bool(spec.table) == bool(spec.input):
        raise UsageError(
            "Cannot run the command", "it needs one source of items", "Give either -t or -i, or pipe them in"
        )
    if not 1 <= spec.concurrency <= MOST_AT_ONCE:
        raise UsageError(
            "Cannot use that --concurrency", f"it is not from 1 to {MOST_AT_ONCE:,}", "Give such a number"
        )
    if spec.input:
        if any(log and is_same_file(spec.input, log) for log in (spec.err_log_path, spec.output_log_path)):
            raise UsageError(
                "Will not log to the input", "the job would read its own log", "Name another log file"
            )
        name = (await read_file(plan, spec.input, spec.reading, None)).name
    else:
        table = await plan.open_table(str(spec.table))
        name = table.name
        if source := read_items(plan, table, spec.selection, spec.item_key):
            source.read_on_demand()
    plan.title = f"exec {name}" + (" (dry run)" if spec.dry_run else "")
    plan.facts.append(("Runs", f"{shorten(spec.exec, 200)}, {spec.concurrency} at once"))
    if spec.dry_run:
        plan.done_verb = "would be run"
        plan.pipeline.sinks.append(CommandPreviewSink(spec))
    else:
        plan.done_verb, plan.needs_folder = "run", True
        plan.fewest_in_flight = 2 * spec.concurrency
        sink = CommandSink(spec, plan.pipeline.source)
        plan.pipeline.steps.append(sink)
        plan.pipeline.sinks.append(sink)
