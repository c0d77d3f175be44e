"""Flags that several commands share, and how flags become a spec."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from msgspec import Struct

from dynamop.engine.specs.command_line import from_flags
from dynamop.files.formats import INPUT_FORMATS, OUTPUT_FORMATS
from dynamop.model.connection import Connection

F = TypeVar("F", bound=Callable[..., Any])
S = TypeVar("S", bound=Struct)
Decorator = Callable[[Any], Any]


class _Once(click.Option):
    """Refuses a second value. Of `--filter A --filter B`, taking only B would delete too much."""

    def __init__(self, *names: Any, **settings: Any) -> None:
        settings["multiple"] = True
        super().__init__(*names, **settings)

    def split_envvar_value(self, value: str) -> list[str]:
        return [value]

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        values = super().process_value(ctx, value)
        if not isinstance(values, tuple):
            return None
        if len(set(values)) > 1:
            raise click.BadParameter("give it only once.", ctx, self)
        return values[0] if values else None


def value(*names: str, **settings: Any) -> Decorator:
    return click.option(*names, cls=_Once, **settings)


def switch(*names: str, help: str) -> Decorator:
    return click.option(*names, is_flag=True, help=help)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def table(required: bool = True) -> Decorator:
    return value(
        "-t",
        "--table",
        metavar="NAME",
        required=required,
        envvar=["DYNAMOP_TABLE", "DDBAT_TABLE"],
        help="The table. Default: $DYNAMOP_TABLE or $DDBAT_TABLE.",
    )


keys = together(
    click.option("--pk", metavar="VALUE", multiple=True, help="The partition key's value."),
    click.option(
        "--sk",
        metavar="TEST",
        multiple=True,
        help="The sort key: VALUE, '>= VALUE', begins_with(P) or between(A,B).",
    ),
)
selection = together(
    keys,
    value("--index", metavar="NAME", help="Read a global or local secondary index."),
    value(
        "--filter", metavar="TEXT", help="A condition, such as \"status = 'open' AND seen < now() - 30d\"."
    ),
    switch("--descending", help="Read a partition from its highest sort key."),
    switch("--consistent", help="Use strongly consistent reads, at twice the cost."),
)
item_key = click.option(
    "--item-key", metavar="JSON", multiple=True, help="One item's key, in place of a selection."
)
common = together(
    value("--profile", metavar="NAME", help="The AWS profile."),
    value("--region", metavar="NAME", help="The AWS region."),
    value("--endpoint-url", metavar="URL", help="Another endpoint, such as DynamoDB Local."),
    switch("--read-only", help="Refuse every write to DynamoDB."),
    switch("--no-progress", help="Show no progress line."),
)
rate = value(
    "--rate", metavar="RATE", help="Items a second (500), capacity units (200cu), a share (80%) or max."
)
job = together(
    value("--limit", metavar="N", type=click.IntRange(min=1), help="Stop after reading this many items."),
    value("--start-key", metavar="JSON", help="Go on from a printed cursor."),
    rate,
    value(
        "--export-job",
        metavar="FILE",
        type=click.Path(),
        help="Save the job for dynamop run, and do not run it.",
    ),
    common,
)
cluster = together(
    value(
        "--cluster", metavar="ADDRESS|local", help="Run on this Dask scheduler's workers, or on local ones."
    ),
    value(
        "--workers", metavar="N", type=click.IntRange(1, 256), help="Of --cluster local. Default: one a core."
    ),
    value(
        "--shared", metavar="FOLDER", help="A shared path or s3:// URL for the workers' backups and rejects."
    ),
)
reading = together(
    value(
        "--input-format", type=click.Choice(INPUT_FORMATS), help="Default: told from the name and content."
    ),
    value("--encoding", metavar="NAME", help="The input's encoding, if it is not UTF-8 or UTF-16."),
    click.option(
        "--type",
        metavar="COLUMN=TYPE",
        multiple=True,
        help="A column's type: S, N, B, BOOL, NULL, L, M, SS, NS, BS or JSON. Repeat it for others.",
    ),
    value("--delimiter", metavar="CHAR", help="What separates CSV cells. Default: told from the content."),
    value("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark of CSV numbers."),
    value("--header-line", metavar="N", type=click.IntRange(min=1), help="The line that names the columns."),
    value("--sheet", metavar="NAME", help="The sheet to read, if the workbook has several."),
    value("--record", metavar="NAME", help="The XML element that holds one item."),
)
formatting = together(
    value("--format", type=click.Choice(OUTPUT_FORMATS), help="Default: told from the name, or jsonl."),
    click.option("--columns", metavar="A,B", multiple=True, help="Write only these columns, in this order."),
    switch("--raw-cells", help="Do not put ' before CSV text that a spreadsheet would run as a formula."),
)
writing = together(
    value(
        "-o",
        "--output",
        metavar="FILE",
        type=click.Path(),
        help="A path or s3:// URL; with a final /, a folder of parts. Default: stdout.",
    ),
    formatting,
)
no_backup = switch("--no-backup", help="Keep no backup. The job cannot be undone.")


def inherited(given: dict[str, Any]) -> dict[str, Any]:
    """The common flags, and the format of `jobs`, count before a command's name too."""
    merged = dict(given)
    context = click.get_current_context().parent
    while context:
        for name in (*Connection.__struct_fields__, "no_progress", "format"):
            if merged.get(name) in (None, False):
                merged[name] = context.params.get(name)
        context = context.parent
    return merged


def build(kind: type[S], given: dict[str, Any]) -> S:
    return from_flags(kind, inherited(given))


def connection(given: dict[str, Any]) -> Connection:
    return build(Connection, given)
