"""export and import."""

import sys
from typing import Any, get_args

import click

from dynamop.cli import flags, steps
from dynamop.cli.bulk import create
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import ExportSpec, IfExists, ImportSpec


@click.command("export", cls=steps.SteppedCommand)
@flags.table()
@flags.selection
@flags.item_key
@flags.writing
@steps.options
@flags.cluster
@flags.job
def export_command(**given: Any) -> int:
    """Write a table's items to a file or stdout."""
    return start(flags.build(ExportSpec, given), given)


@click.command("import", cls=steps.SteppedCommand)
@flags.table()
@flags.value("-i", "--input", metavar="FILE", type=click.Path(), help="Default: stdin.")
@flags.reading
@flags.value(
    "--if-exists",
    type=click.Choice(get_args(IfExists)),
    help="What to do with a record whose key the table has. merge sets only the record's attributes. "
    "Default: replace, but a sheet is refused if items would lose attributes that it has no column for.",
)
@create
@steps.options
@flags.switch("--dry-run", help="Check every record, and write nothing.")
@flags.no_backup
@flags.cluster
@flags.job
def import_command(**given: Any) -> int:
    """Write a file's records to a table."""
    if given["input"] is None and sys.stdin.isatty():
        raise click.UsageError("Give a file with -i, or pipe the records in.")
    return start(flags.build(ImportSpec, given), given)
