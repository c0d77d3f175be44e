"""delete."""

from typing import Any

import click
from msgspec.structs import replace

from dynamop.cli import flags
from dynamop.cli.starting import start
from dynamop.engine.specs.kinds import DeleteSpec
from dynamop.files.io.input import stdin_has_data

review = flags.together(
    flags.switch("--dry-run", help="Show what would change, and change nothing."),
    flags.switch("--force", help="Do not ask."),
    flags.switch("--all", help="With --force: yes, even if that is every item."),
    flags.switch("--no-count", help="Do not count the matches during the review."),
    flags.value(
        "--page-size",
        metavar="N",
        type=click.IntRange(1, 10_000),
        help="Items on a page. Default: what fits.",
    ),
    flags.no_backup,
)


@click.command("delete")
@flags.table()
@flags.selection
@flags.item_key
@flags.value(
    "-i", "--input", metavar="FILE", type=click.Path(), help="Keys or whole items. Default: a piped stdin."
)
@flags.reading
@flags.value("--where", hidden=True)
@review
@flags.value(
    "--format",
    type=click.Choice(["full", "keys", "count", "silent"]),
    help="Print the deleted items, their keys or their number; or say nothing.",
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
