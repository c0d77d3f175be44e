"""Labelled facts, wrapped beside their labels."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from dynamop.ui.look import Look, line, lines


def facts_table(
    facts: Iterable[tuple[str, str | Text]], styles: Look, label_width: int | None = None
) -> Table:
    table = Table.grid(padding=(0, 1, 0, 0))
    table.add_column(no_wrap=True, min_width=label_width)
    table.add_column(overflow="fold")
    for label, fact in facts:
        table.add_row(line(label, styles.quiet), fact if isinstance(fact, Text) else lines(fact))
    return table
