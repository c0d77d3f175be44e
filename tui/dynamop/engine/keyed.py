"""Keys of a page's items, and the order in which pages that share a key reach a table."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dynamop.dynamo.table import Table
from dynamop.engine.page import Page, Skip
from dynamop.model.errors import BadItem
from dynamop.model.keys import Key


def distinct_keys(table: Table, page: Page, for_writing: bool = False) -> list[Key]:
    """The key of each item, after rejecting what the table would and leaving each key's last record."""
    keys = table.keys.all_checked(page.items, for_writing)
    if keys is not None and len(set(keys)) == len(keys):
        return keys
    positions: dict[Key, int] = {}
    fates: dict[int, Skip | str] = {}
    for at, item in enumerate(page.items):
        try:
            key = table.keys.checked(item)
            if for_writing:
                table.keys.check_index_keys(item)
        except BadItem as error:
            fates[at] = str(error)
            continue
        if (earlier := positions.pop(key, None)) is not None:
            fates[earlier] = Skip("repeated")
        positions[key] = at
    page.remove(fates)
    return list(positions)


class KeyOrder:
    """Concurrent requests land in any order, so a page waits for earlier ones with any of its keys."""

    def __init__(self) -> None:
        self._in_flight: dict[asyncio.Event, set[Key]] = {}  # Each page's keys; it is set when that is done.

    @asynccontextmanager
    async def turn(self, keys: list[Key]) -> AsyncIterator[None]:
        done, own = asyncio.Event(), set(keys)
        earlier = [page for page, theirs in self._in_flight.items() if not own.isdisjoint(theirs)]
        self._in_flight[done] = own
        try:
            for page in earlier:
                await page.wait()
            yield
        finally:
            del self._in_flight[done]
            done.set()
