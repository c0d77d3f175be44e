"""copy, move and update."""

from typing import Any, get_args

import click

from dynamop.cli import flags, steps
from dynamop.cli.delete import review
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import CopySpec, IfExists, MoveSpec, UpdateSpec

create = flags.together(
    flags.switch("--create", help="Make the table to be written, on demand, if it is missing."),
    flags.value(
        "--key",
        metavar="PK[:TYPE][,SK[:TYPE]]",
        help="The new table's key. A type is S (the default), N or B.",
    ),
)
target_flags = flags.together(
    flags.value("--to-profile", metavar="NAME", help="The second table's AWS profile."),
    flags.value("--to-region", metavar="NAME", help="The second table's region."),
    flags.value("--to-endpoint-url", metavar="URL", help="The second table's endpoint."),
)
_items = flags.together(flags.table(), flags.selection, flags.item_key)
_transfer = flags.together(
    _items,
    flags.value("--to", metavar="TABLE", required=True, help="The table to write."),
    target_flags,
    create,
    steps.options,
    flags.switch("--dry-run", help="Show what would be written, and change nothing."),
    flags.switch("--force", help="Do not ask."),
    flags.no_backup,
)


@click.command("copy", cls=steps.SteppedCommand)
@_transfer
@flags.value(
    "--if-exists",
    type=click.Choice(get_args(IfExists)),
    help="What to do with an item whose key the target has. merge keeps its other attributes. "
    "Default: replace; inside one table, fail.",
)
@flags.cluster
@flags.job
def copy_command(**given: Any) -> int:
    """Copy items to another table, or to new keys in the same one.

    --create clones the source's keys and indexes.
    """
    return start(flags.build(CopySpec, given), given)


@click.command("move", cls=steps.SteppedCommand)
@_transfer
@flags.switch("--all", help="With --force: yes, even if that is every item.")
@flags.job
def move_command(**given: Any) -> int:
    """Copy items, then delete each that is unchanged. It replaces nothing."""
    return start(flags.build(MoveSpec, given), given)


@click.command("update", cls=steps.SteppedCommand)
@_items
@flags.value(
    "-i", "--input", metavar="FILE", type=click.Path(), help="The keys of the items, in place of a selection."
)
@flags.reading
@steps.options
@review
@flags.cluster
@flags.job
def update_command(**given: Any) -> int:
    """Change items in place, page by page, keeping a backup."""
    return start(flags.build(UpdateSpec, given), given)
