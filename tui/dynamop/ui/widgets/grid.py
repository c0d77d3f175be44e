"""Items as a grid: keys first and frozen, the other columns scrolling past them."""

from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.text import Text

from dynamop.engine.explore.itemset import ItemSet
from dynamop.engine.explore.memory import TableMemory
from dynamop.model.text import visible
from dynamop.model.values import Value, split_attributes
from dynamop.ui.actions import bindings
from dynamop.ui.look import REVERSE, both_ends, line, look
from dynamop.ui.widgets.cells import cell, holds_times, raw_cell
from dynamop.ui.widgets.rows import Rows

_WIDEST_COLUMN, _WIDEST_KEY, _CUT_KEY = 32, 64, 12


class Column(NamedTuple):
    name: str
    width: int
    as_date: bool


def _is_nested(samples: list[Value]) -> bool:
    """Such columns come last, as they are wide and a cell shows little of them."""
    return any("L" in value or "M" in value for value in samples[:1])


class Grid(Rows):
    BINDINGS = bindings("grid")
    SCOPES: tuple[str, ...] = ("grid", "rows")
    header_lines = 1
    mark = "●"
    share_beside_keys, whole_key = 0.5, 20  # A longer key is cut to leave that share of the width.

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.items, self.memory = ItemSet(), TableMemory()
        self.ttl: str | None = None
        self.filtered: list[str] = []  # What the items were selected by, which a person wants to check.
        self.column = 0
        self._shows_dates = True
        self._first_scrolled = 0
        self._measured: dict[str, tuple[int, Column]] = {}  # With the number of samples that it is from.
        self._columns: list[Column] = []

    def show(self, items: ItemSet, keep_place: bool = False) -> None:
        self.items = items
        if not keep_place:
            self.cursor = self.top = self.column = self._first_scrolled = 0
        self.measure_again()

    def measure_again(self) -> None:
        self._measured = {}
        self.rows_changed()

    def rows_changed(self) -> None:
        items, memory = self.items, self.memory
        found = sorted(items.columns, key=lambda name: _is_nested(items.columns[name]))
        first = (name for name in (*memory.order, *self.filtered) if name in items.columns)
        names = dict.fromkeys([*items.key_names, *first, *found])
        self._columns = [
            self._measure(name) for name in names if name in items.key_names or name not in memory.hidden
        ]
        self.column = max(0, min(self.column, len(self._columns) - 1))
        super().rows_changed()

    def _measure(self, name: str) -> Column:
        samples = self.items.columns[name][:100]
        if name not in self._measured or self._measured[name][0] != len(samples):
            as_date = self._shows_dates and (name == self.ttl or holds_times(name, samples))
            widest = _WIDEST_KEY if name in self.items.key_names else _WIDEST_COLUMN
            width = max([cell_len(cell(value, as_date).text) for value in samples], default=20)
            self._measured[name] = (
                len(samples),
                Column(name, min(widest, max(width, cell_len(visible(name)), 3)), as_date),
            )
        return self._measured[name][1]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self._columns]

    @property
    def column_name(self) -> str | None:
        return self._columns[self.column].name if self._columns else None

    @property
    def keys_width(self) -> int:
        return sum(column.width + 1 for column in self._columns[: len(self.items.key_names)])

    @property
    def columns_beyond(self) -> int:
        """How many lie to the right of those in view."""
        placed = self._placed(self.size.width - 1) if self.row_count() else []
        return len(self._columns) - 1 - placed[-1][0] if placed else 0

    @property
    def item(self) -> bytes | None:
        return self.items[self.cursor] if self.cursor < len(self.items) else None

    def row_count(self) -> int:
        return len(self.items)

    def _placed(self, width: int) -> list[tuple[int, int]]:
        """The columns in view, each with the width that it gets."""
        frozen, columns = len(self.items.key_names), self._columns
        if not columns:
            return []
        widths = [column.width for column in columns[:frozen]]
        others = sum(column.width + 1 for column in columns[frozen:])
        under_cursor = min(columns[self.column].width, width // 2) if self.column >= frozen else -1
        # Keys give way, widest first: long ones to the other columns, and any to the one under the cursor.
        for beside, whole, narrowest in (
            (min(others - 1, int(width * self.share_beside_keys)), self.whole_key, _CUT_KEY),
            (under_cursor, 0, 4),
        ):
            while sum(widths) + frozen + beside > width and (
                long := [at for at in range(frozen) if columns[at].width > whole and widths[at] > narrowest]
            ):
                widths[max(long, key=widths.__getitem__)] -= 1
        room = width - sum(widths) - frozen
        first = max(frozen, min(self._first_scrolled, self.column))
        while first < self.column and sum(c.width + 1 for c in columns[first : self.column + 1]) - 1 > room:
            first += 1
        self._first_scrolled = first
        placed = list(enumerate(widths))
        for at in range(first, len(columns)):
            if room < 3:
                break
            placed.append((at, min(columns[at].width, room)))
            room -= columns[at].width + 1
        return placed

    def draw_header(self, width: int) -> Text:
        text, sorted_by, styles = Text(), self.items.sorted_by, look(self)
        for at, room in self._placed(width):
            name = self._columns[at].name
            arrow = "" if not sorted_by or sorted_by[0] != name else "↓" if sorted_by[1] else "↑"
            heading = line(arrow + name, styles.heading if name in self.items.key_names else "bold")
            heading.truncate(room, overflow="ellipsis", pad=True)
            text.append_text(heading).append(" ")
        text.rstrip()
        return text

    def draw_row(self, row: int, width: int) -> Text:
        text, attributes, styles = Text(), split_attributes(self.items[row]), look(self)
        for at, room in self._placed(width):
            column = self._columns[at]
            content, kind = raw_cell(attributes.get(column.name), column.as_date)
            if at < len(self.items.key_names):
                content = both_ends(content, room)
            shown = Text(content.rjust(room) if kind == "number" else content, getattr(styles, kind, ""))
            shown.truncate(room, overflow="ellipsis", pad=True)
            if (row, at) == (self.cursor, self.column) and self.has_focus:
                shown.stylize(REVERSE)
            text.append_text(shown).append(" ")
        text.right_crop(1)
        return text

    def gutter_of(self, row: int) -> Text:
        if self.items.number(row) in self.items.marked:
            return Text(self.mark, look(self).good)
        return super().gutter_of(row)

    def action_step_column(self, columns: int) -> None:
        self.column = max(0, min(self.column + columns, len(self._columns) - 1))
        self.refresh()
        self.post_message(self.Moved(self))

    def action_toggle_dates(self) -> None:
        self._shows_dates = not self._shows_dates
        self.measure_again()

    def clicked(self, x: int, row: int, twice: bool) -> None:
        for at, room in self._placed(self.size.width - 1):
            if 0 <= (x := x - room - 1) + room <= room:
                self.action_step_column(at - self.column)
                break
        super().clicked(x, row, twice)
