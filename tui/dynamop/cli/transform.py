"""transform and filter."""

import sys
from typing import Any

import click

from dynamop.cli import flags, steps
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import FilterSpec, TransformSpec

_options = flags.together(
    flags.value("-i", "--input", metavar="FILE", type=click.Path(), help="Default: stdin."),
    flags.reading,
    steps.options,
    flags.writing,
    flags.job,
)


def _run(kind: type[TransformSpec], given: dict[str, Any]) -> int:
    if given["input"] is None and sys.stdin.isatty():
        raise click.UsageError("Give a file with -i, or pipe the records in.")
    return start(flags.build(kind, given), given)


@click.command("transform", cls=steps.SteppedCommand)
@_options
def transform_command(**given: Any) -> int:
    """Change each record of a file, by steps from left to right.

    A script returns an item, a list of items, or nothing to drop it. With no step, this converts
    between formats.
    """
    return _run(TransformSpec, given)


@click.command("filter", cls=steps.SteppedCommand)
@_options
def filter_command(**given: Any) -> int:
    """Keep the records of a file for which a script is true."""
    if not given["steps"]:
        raise click.UsageError("Say what to keep, with --script, --python, -x or --where.")
    return _run(FilterSpec, given)
