"""Exec: a table or a file to a shell command for each item."""

from dataclasses import replace

from dynamop.engine.planning.context import Context
from dynamop.engine.planning.ends import Reading, file_inlet, table_inlet
from dynamop.engine.planning.inputs.opening import open_input
from dynamop.engine.planning.inputs.tables import check_one_way_to_select
from dynamop.engine.planning.recipe import Recipe
from dynamop.engine.sinks.exec.command import CommandPreviewSink, CommandSink
from dynamop.engine.specs.kinds import ExecSpec
from dynamop.files.io.paths import is_same_file
from dynamop.model.errors import UsageError
from dynamop.model.text import shorten

MOST_AT_ONCE = 1000


async def plan_exec(context: Context, spec: ExecSpec) -> Recipe:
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
        inlet = file_inlet(spec.input, spec.reading)
    else:
        inlet = table_inlet(str(spec.table), spec.selection, spec.item_key)
        inlet = replace(inlet, table=await context.open_table(str(spec.table)))
    source = await open_input(context, inlet, Reading(cursor=context.cursor, limit=spec.limit))
    if source.scan:
        source.scan.read_on_demand()
    context.facts.append(("Runs", f"{shorten(spec.exec, 200)}, {spec.concurrency} at once"))
    if spec.dry_run:
        return Recipe(f"exec {source.name}", "run", source, last_sinks=(CommandPreviewSink(spec),))
    sink, context.needs_folder = CommandSink(spec, source.source), True
    return Recipe(
        f"exec {source.name}",
        "run",
        source.then(sink),
        last_sinks=(sink,),
        fewest_in_flight=2 * spec.concurrency,
    )
