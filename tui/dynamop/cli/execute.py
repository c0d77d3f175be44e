"""exec."""

import sys
from typing import Any

import click
from msgspec.structs import replace

from dynamop.cli import flags
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import ExecSpec
from dynamop.files.io.input import stdin_has_data


@click.command("exec")
@flags.value("--exec", metavar="COMMAND", required=True, help="Run by bash. Put it in single quotes.")
@flags.value("-i", "--input", metavar="FILE", type=click.Path(), help="Default: a piped stdin.")
@flags.reading
@flags.table(required=False)
@flags.selection
@flags.item_key
@flags.value("--concurrency", metavar="N", type=int, help="Commands at once. Default: 10.")
@flags.value("--retries", metavar="N", type=click.IntRange(min=0), help="Further tries of a failed command.")
@flags.switch("--continue", "continue_", help="Go on after a failure.")
@flags.value(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 1e7, min_open=True),
    help="End a command that takes longer.",
)
@flags.switch("--dry-run", help="Print what would run.")
@flags.value(
    "--err-log-path", metavar="FILE", type=click.Path(), help="Add each failed item here, with its stderr."
)
@flags.value(
    "--output-log-path", metavar="FILE", type=click.Path(), help="Add the commands' stdout here too."
)
@flags.job
@click.pass_context
def exec_command(context: click.Context, /, **given: Any) -> int:
    """Run a shell command for each item, with its attributes as variables.

    The whole item is in $DYNAMOP_ITEM, as JSON. To run failed items again, give the job's rejects
    file or the error log to -i.
    """
    spec = flags.build(ExecSpec, given)
    is_typed = context.get_parameter_source("table") is click.core.ParameterSource.COMMANDLINE
    is_selected = spec.selection.narrows or spec.selection.index or spec.item_key
    if not (is_typed or is_selected) and (spec.input or stdin_has_data()):
        spec = replace(spec, table=None, input="-" if spec.input is None else spec.input)
    # The commands print where the progress line would be drawn.
    return start(spec, given | {"no_progress": given["no_progress"] or sys.stdout.isatty()})
