"""diff."""

from typing import Any

import click

from dynamop.cli import flags
from dynamop.cli.bulk import target_flags
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import DiffSpec


@click.command("diff")
@click.argument("a", type=click.Path())
@click.argument("b", type=click.Path())
@flags.value("--key", metavar="NAME[,NAME]", help="What identifies an item. Default: a table's key.")
@target_flags
@flags.reading
@flags.writing
@flags.rate
@flags.common
def diff_command(**given: Any) -> int:
    """List the items that are missing from B, extra in B, or changed.

    A and B are each a file, or dynamodb:TABLE. The exit code is 0 when they are equal, and 1 when not.
    """
    return start(flags.build(DiffSpec, given), given)
