"""Keys to the whole items that they name."""

from typing import TYPE_CHECKING

from dynamop.dynamo.table import Table
from dynamop.engine.pipeline.key_order import distinct_keys
from dynamop.engine.pipeline.page import Page, Skip
from dynamop.engine.pipeline.parts import Pages, Step

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run


async def read_whole_items(table: Table, page: Page) -> None:
    """Replace a page's items with what the table holds now."""
    keys = distinct_keys(table, page)
    found = await table.get_many(keys)
    page.remove({at: Skip("missing") for at, key in enumerate(keys) if key not in found})
    page.items = [found[key] for key in keys if key in found]


class Fetch(Step):
    def __init__(self, table: Table) -> None:
        self.table = table

    async def apply(self, pages: Pages, run: "Run") -> Pages:
        async for page in pages:
            await read_whole_items(self.table, page)
            yield page
