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
@flags.one("exec", required=True)
@flags.one("input", "Default: a piped stdin.")
@flags.together(flags.reading, flags.table(required=False), flags.selection)
@flags.named("item_key concurrency retries continue_ timeout")
@flags.one("dry_run", "Print what would run.")
@flags.named("err_log_path output_log_path")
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
