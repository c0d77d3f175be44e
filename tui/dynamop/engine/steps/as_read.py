"""Each item as it was read from its table, which its place carries through the steps."""

from typing import TYPE_CHECKING, Any, NamedTuple

from dynamop.dynamo.table import Table
from dynamop.engine.pipeline.key_order import KeySet, distinct_keys
from dynamop.engine.pipeline.page import Page, Skip
from dynamop.engine.pipeline.parts import Pages
from dynamop.engine.planning.inputs import check_one_way_to_select, read_file, read_keys, read_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sources.table import TableSource
from dynamop.engine.steps.fetch import Fetch, read_whole_items
from dynamop.files.options import ReadOptions
from dynamop.model.selection import Selection

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run


class _Fetched(NamedTuple):
    record: int
    item: bytes


def as_read(place: Any) -> bytes:
    item: bytes = place.item if type(place) is _Fetched else place
    return item


def before_and_after(page: Page) -> list[tuple[bytes, bytes]]:
    """For a review of an update."""
    return list(zip(map(as_read, page.places), page.items, strict=True))


class _FetchAsRead(Fetch):
    async def apply(self, pages: Pages, run: "Run") -> Pages:
        seen = KeySet()  # Or a key that is named twice could be changed twice.
        run.closers.append(seen.close)
        async for page in pages:
            keys = distinct_keys(self.table, page)
            page.remove({at: Skip("repeated") for at, key in enumerate(keys) if not seen.add(key)})
            await read_whole_items(self.table, page)
            page.places = [
                _Fetched(place[0], item) for place, item in zip(page.places, page.items, strict=True)
            ]
            yield page


def read_items(
    plan: Plan, table: Table, selection: Selection, item_key: tuple[str, ...], consistent: bool = False
) -> TableSource | None:
    """Whole items, by a selection or by their keys. Returns a selection's source."""
    check_one_way_to_select(selection, item_key=item_key)
    if not item_key:
        return read_table(plan, table, selection, consistent)
    read_keys(plan, table, item_key)
    plan.pipeline.steps.append(_FetchAsRead(table))
    return None


async def read_listed_items(plan: Plan, table: Table, path: str, options: ReadOptions) -> None:
    """Whole items, by the keys in a file."""
    await read_file(plan, path, options, table.schema)
    plan.estimate.add_lookups(table.mean_item_bytes)
    plan.pipeline.steps.append(_FetchAsRead(table))
