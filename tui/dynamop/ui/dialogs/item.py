"""Items outside the main screen: one in full, or a list of them, such as a backup."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from dynamop.engine.explore.itemset import ItemSet
from dynamop.model.errors import DynamopError
from dynamop.ui.actions import bindings
from dynamop.ui.dialogs.base import Layer
from dynamop.ui.look import lines
from dynamop.ui.widgets.bars import Footer
from dynamop.ui.widgets.grid import Grid
from dynamop.ui.widgets.item_view import ItemView
from dynamop.ui.widgets.rows import Rows


class ItemScreen(Layer[None]):
    BINDINGS = [*bindings("item", "view"), Binding("/", "search")]
    SCOPES = ("item", "view")

    def __init__(self, item: bytes, key_names: Sequence[str], is_typed: bool = False) -> None:
        super().__init__()
        self.item, self.key_names = item, key_names
        self._view = ItemView(wraps=True, classes="pane")
        self._view.is_typed = is_typed

    def compose(self) -> ComposeResult:
        yield self._view
        yield Footer()

    def on_mount(self) -> None:
        self._view.show(self.item, self.key_names)

    def action_search(self) -> None:
        self._view.action_search()


class GridAndPreview(Horizontal):
    def __init__(self, grid: Grid) -> None:
        self.grid, self.preview = grid, ItemView(id="item", classes="pane")
        self.previews: Sequence[bytes] = ()  # For each row, where that is not the row's own item.
        super().__init__(grid, self.preview)

    @on(Rows.Moved, "#page")
    def _follow(self) -> None:
        shown = self.previews[self.grid.cursor] if self.previews and self.grid.item else self.grid.item
        self.preview.show(shown, self.grid.items.key_names)

    @on(Rows.Chosen)
    def _open(self) -> None:
        if self.preview.item:
            self.app.push_screen(
                ItemScreen(self.preview.item, self.grid.items.key_names, self.preview.is_typed)
            )


class ListScreen(Layer[None]):
    BINDINGS = bindings("item", "view")
    SCOPES = ("item", "view")

    def __init__(self, title: str, note: str, key_names: Sequence[str], items: Iterator[bytes]) -> None:
        super().__init__()
        self.key_names = key_names
        self._title, self._note, self._items = title, note, items
        self._grid = Grid(id="page", classes="pane")

    @property
    def item(self) -> bytes | None:
        return self._grid.item

    def compose(self) -> ComposeResult:
        yield GridAndPreview(self._grid)
        yield Footer()

    @work
    async def on_mount(self) -> None:
        grid = self._grid
        grid.placeholder = lines("Reading…")
        grid.show(ItemSet(self.key_names))
        try:
            while batch := await asyncio.to_thread(lambda: list(islice(self._items, 1000))):
                grid.items.add(batch)
                grid.retitle(f"{self._title} · {len(grid.items):,}+", self._note)
                if len(grid.items) == len(batch):
                    grid.rows_changed()
            grid.placeholder = lines("There are none.")
            grid.retitle(f"{self._title} · {len(grid.items):,}", self._note)
        except DynamopError as error:
            grid.placeholder = lines(str(error))
            grid.retitle(self._title, f"failed: {error.cause}")
        grid.rows_changed()
