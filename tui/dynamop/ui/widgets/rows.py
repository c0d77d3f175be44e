"""A list of any length that draws only its visible lines, and redraws only those that change."""

from typing import Any

from rich.text import Text
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from dynamop.ui.actions import bindings
from dynamop.ui.look import BOLD, line, look


class _About(Message):
    def __init__(self, rows: Widget) -> None:
        super().__init__()
        self._rows = rows

    @property
    def control(self) -> Widget:
        return self._rows


class Rows(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS = bindings("rows")
    SCOPES: tuple[str, ...] = ("rows",)
    header_lines = 0
    has_cursor = True

    class Moved(_About):
        pass

    class Chosen(_About):
        pass

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.cursor = self.top = 0
        self._titles = ("", "")
        self.placeholder = Text()  # Shown while there are no rows.

    def row_count(self) -> int:
        raise NotImplementedError

    def draw_row(self, row: int, width: int) -> Text:
        raise NotImplementedError

    def draw_header(self, width: int) -> Text:
        return Text()

    def gutter_of(self, row: int) -> Text:
        return Text("▸" if row == self.cursor else " ")

    @property
    def body_height(self) -> int:
        return max(1, self.size.height - self.header_lines)

    def render_line(self, y: int) -> Strip:
        width, row, style = self.size.width, self.top + y - self.header_lines, self.rich_style
        if not self.row_count():
            wrapped = self.placeholder.wrap(self.app.console, max(1, width - 2))
            text = Text.assemble(" ", wrapped[y]) if y < len(wrapped) else Text()
        elif y < self.header_lines:
            text = Text.assemble(" ", self.draw_header(width - 1))
        elif row >= self.row_count():
            text = Text()
        elif not self.has_cursor:
            text = self.draw_row(row, width)
        else:
            text = Text.assemble(self.gutter_of(row), self.draw_row(row, width - 1))
            if row == self.cursor and (self.has_focus or not self.can_focus):
                style += look(self).current + BOLD
        text.truncate(width, overflow="ellipsis", pad=True)
        text.stylize_before(text.style or "")
        text.stylize_before(style)
        return Strip(text.render(self.app.console), width)

    def retitle(self, title: str, subtitle: str = "") -> None:
        """Setting either redraws the whole pane, so it is done only for a change."""
        if title != self._titles[0]:
            self.border_title = line(title)
        if subtitle != self._titles[1]:
            self.border_subtitle = line(subtitle) if subtitle else None
        self._titles = (title, subtitle)

    def redraw(self, row: int) -> None:
        self.refresh(Region(0, row - self.top + self.header_lines, self.size.width, 1))

    def move_to(self, row: int) -> None:
        old_cursor, old_top, count = self.cursor, self.top, self.row_count()
        last_top = max(0, count - self.body_height)
        self.cursor = max(0, min(row, count - 1 if self.has_cursor else last_top))
        top = (
            max(min(self.top, self.cursor), self.cursor - self.body_height + 1)
            if self.has_cursor
            else self.cursor
        )
        self.top = min(top, last_top)
        if self.top != old_top:
            self.refresh()
        elif self.cursor != old_cursor:
            self.redraw(old_cursor)
            self.redraw(self.cursor)
        self.post_message(self.Moved(self))

    def rows_changed(self) -> None:
        self.move_to(self.cursor)
        self.refresh()

    def action_step(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.move_to(self.cursor + pages * self.body_height)

    def action_jump(self, row: int) -> None:
        self.move_to(row if row >= 0 else self.row_count() - 1)

    def action_choose(self) -> None:
        if self.row_count():
            self.post_message(self.Chosen(self))

    def on_resize(self) -> None:
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None:
            self.clicked(offset.x, self.top + offset.y - self.header_lines, event.chain > 1)

    def clicked(self, x: int, row: int, twice: bool) -> None:
        if self.has_cursor and self.top <= row < self.row_count():
            self.move_to(row)
            if twice:
                self.action_choose()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_step(3)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_step(-3)
