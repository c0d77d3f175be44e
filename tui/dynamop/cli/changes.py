"""The commands that change a table's items: delete, update, copy and move."""

from typing import Any

import click
from msgspec.structs import replace

from dynamop.cli import flags, steps
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import CopySpec, DeleteSpec, MoveSpec, UpdateSpec
from dynamop.files.io.input import stdin_has_data

_items = flags.together(flags.table(), flags.selection, flags.named("item_key"))
_review = flags.named("dry_run force all no_count page_size no_backup")
_transfer = flags.together(
    _items,
    flags.one("to", required=True),
    flags.target,
    flags.named("create key"),
    steps.options,
    flags.one("dry_run", "Show what would be written, and change nothing."),
    flags.named("force no_backup"),
)


@click.command("delete")
@_items
@flags.one("input", "Keys or whole items. Default: a piped stdin.")
@flags.reading
@flags.value("--where", hidden=True)
@_review
@flags.one(
    "format",
    "Print the deleted items, their keys or their number; or say nothing.",
    choices=("full", "keys", "count", "silent"),
)
@flags.cluster
@flags.job
def delete_command(**given: Any) -> int:
    """Delete items, page by page, keeping a backup."""
    if given["where"] is not None:
        raise click.UsageError("delete has no --where. Give the same condition to --filter.")
    spec = flags.build(DeleteSpec, given)
    is_selected = spec.selection.narrows or spec.selection.index or spec.item_key
    if spec.input is None and not is_selected and stdin_has_data():
        spec = replace(spec, input="-")
    return start(spec, given)


@click.command("update", cls=steps.SteppedCommand)
@_items
@flags.one("input", "The keys of the items, in place of a selection.")
@flags.reading
@steps.options
@_review
@flags.cluster
@flags.job
def update_command(**given: Any) -> int:
    """Change items in place, page by page, keeping a backup."""
    return start(flags.build(UpdateSpec, given), given)


@click.command("copy", cls=steps.SteppedCommand)
@_transfer
@flags.one(
    "if_exists",
    "What to do with an item whose key the target has. merge keeps its other attributes. "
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
@flags.named("all")
@flags.job
def move_command(**given: Any) -> int:
    """Copy items, then delete each that is unchanged. It replaces nothing."""
    return start(flags.build(MoveSpec, given), given)
