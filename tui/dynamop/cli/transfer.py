"""The commands that read or write files: export, import, transform, filter and diff."""

import sys
from typing import Any

import click

from dynamop.cli import flags, steps
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import DiffSpec, ExportSpec, FilterSpec, ImportSpec, Spec, TransformSpec

_transform = flags.together(flags.named("input"), flags.reading, steps.options, flags.writing, flags.job)


def _start_on_input(kind: type[Spec], given: dict[str, Any]) -> int:
    if given["input"] is None and sys.stdin.isatty():
        raise click.UsageError("Give a file with -i, or pipe the records in.")
    return start(flags.build(kind, given), given)


@click.command("export", cls=steps.SteppedCommand)
@flags.together(flags.table(), flags.selection, flags.named("item_key"), flags.writing, steps.options)
@flags.cluster
@flags.job
def export_command(**given: Any) -> int:
    """Write a table's items to a file or stdout."""
    return start(flags.build(ExportSpec, given), given)


@click.command("import", cls=steps.SteppedCommand)
@flags.together(flags.table(), flags.named("input"), flags.reading, flags.named("if_exists create key"))
@steps.options
@flags.one("dry_run", "Check every record, and write nothing.")
@flags.named("no_backup")
@flags.cluster
@flags.job
def import_command(**given: Any) -> int:
    """Write a file's records to a table."""
    return _start_on_input(ImportSpec, given)


@click.command("transform", cls=steps.SteppedCommand)
@_transform
def transform_command(**given: Any) -> int:
    """Change each record of a file, by steps from left to right.

    A script returns an item, a list of items, or nothing to drop it. With no step, this converts
    between formats.
    """
    return _start_on_input(TransformSpec, given)


@click.command("filter", cls=steps.SteppedCommand)
@_transform
def filter_command(**given: Any) -> int:
    """Keep the records of a file for which a script is true."""
    if not given["steps"]:
        raise click.UsageError("Say what to keep, with --script, --python, -x or --where.")
    return _start_on_input(FilterSpec, given)


@click.command("diff")
@click.argument("a", type=click.Path())
@click.argument("b", type=click.Path())
@flags.one("key", "What identifies an item. Default: a table's key.", metavar="NAME[,NAME]")
@flags.together(flags.target, flags.reading, flags.writing, flags.named("rate"), flags.common)
def diff_command(**given: Any) -> int:
    """List the items that are missing from B, extra in B, or changed.

    A and B are each a file, or dynamodb:TABLE. The exit code is 0 when they are equal, and 1 when not.
    """
    return start(flags.build(DiffSpec, given), given)
