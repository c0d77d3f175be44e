"""Rearranging what is loaded. None of it asks DynamoDB for anything new, except loading it all."""

import asyncio
import math

from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.asking import Ask
from dynamop.ui.dialogs.picker import Option, Picker
from dynamop.ui.look import lines


async def _rearrange(app: DynamopApp, sorted_by: tuple[str, bool] | None, text: str) -> None:
    grid = app.main.items
    if grid.browser:
        grid.browser.pause()
    if grid.items.loaded > 20_000:
        app.keyboard.release()
        app.notify("Working through the loaded items…")
    await asyncio.to_thread(grid.items.rearrange, sorted_by, text)
    grid.cursor = 0
    grid.rows_changed()


async def sort(app: DynamopApp) -> None:
    """Ascending, then descending, then as loaded."""
    items, name = app.main.items.items, app.main.items.column_name
    if name:
        following = {(name, False): (name, True), (name, True): None}.get(
            items.sorted_by or ("", False), (name, False)
        )
        await _rearrange(app, following, items.found_text)


async def find(app: DynamopApp) -> None:
    items = app.main.items.items
    note = f"Only the {items.loaded:,} loaded items are searched. To search the table, use the filter (/)."
    text = await app.ask(Ask("Find in loaded items", "Text", items.found_text, note, may_be_empty=True))
    if text is not None:
        app.main.items.placeholder = lines("No loaded item has that text. Esc clears the search.")
        await _rearrange(app, items.sorted_by, text)


async def load_all(app: DynamopApp) -> None:
    app.main.items.items.rearrange(None, "")
    app.main.items.want(math.inf)


async def show_columns(app: DynamopApp) -> None:
    grid = app.main.items
    hidden = grid.memory.hidden
    if not hidden:
        app.notify("No column is hidden. x hides one.")
        return
    options = [Option("All of them", list(hidden)), *(Option(name, [name]) for name in hidden)]
    if names := await app.ask(Picker("Show which column?", options)):
        grid.memory.hidden = [name for name in hidden if name not in names]
        grid.columns_changed()
