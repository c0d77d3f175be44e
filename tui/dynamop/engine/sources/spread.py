"""An input that is grouped by partition key, reordered so that its writes reach many partitions.

A stretch of the input is dealt out evenly. Records of one partition keep their order, so the last
one with a key still wins.
"""

from collections import Counter
from collections.abc import Hashable
from contextlib import aclosing
from typing import TYPE_CHECKING

from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Pages
from dynamop.engine.sources.records import RecordPosition, RecordSource
from dynamop.engine.sources.shuffled import SHUFFLED, ShuffledSource
from dynamop.files.records import Reader
from dynamop.model.counts import Counts
from dynamop.model.cursor import parse_cursor
from dynamop.model.errors import BadItem
from dynamop.model.keys import KeyReader, partition_of

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table
    from dynamop.engine.pipeline.run import Run

_STRETCH_BYTES, _STRETCH_ITEMS = 24_000_000, 50_000
_SHARE_FOR_A_PIPE = 0.2  # Ctrl-C waits for all that was taken from a pipe.
_SAMPLED_EVERY = 32
_GROUPED_ITEMS = 128  # Fewer than this in a row do not hold up a partition.


def spread_records(reader: Reader, cursor: str | None, table: "Table") -> RecordSource:
    """The source for records that go to this table as they are read, and all of them."""
    given = parse_cursor(cursor) if cursor else {}
    if SHUFFLED in given or (table.needs_spreading and not reader.is_pipe and "$spread" not in given):
        return ShuffledSource(reader, cursor, table.keys)
    # Without a sort key, no two items share a partition key.
    return (
        SpreadSource(reader, cursor, table.keys)
        if table.schema.primary.sort
        else RecordSource(reader, cursor)
    )


class SpreadSource(RecordSource):
    def __init__(self, reader: Reader, cursor: str | None, keys: KeyReader) -> None:
        super().__init__(reader, cursor)
        self._keys = keys

    def _partition(self, item: bytes) -> Hashable:
        try:
            partition: Hashable = partition_of(self._keys.checked(item))
        except BadItem:
            return None
        return partition

    def _is_grouped(self, page: Page) -> bool:
        step = max(1, min(_SAMPLED_EVERY, len(page.items) // 16))
        sampled = Counter(map(self._partition, page.items[::step]))
        most = max(sampled.values(), default=0)
        return most > 1 and most * step >= min(_GROUPED_ITEMS, len(page.items) / 2)

    async def pages(self, run: "Run") -> Pages:
        start, end, done = self.start  # A stretch that was begun is dealt again in just the same way.
        held, size, is_full = None, 0, False
        async with aclosing(super().pages(run)) as pages:
            async for page in pages:
                rest: Page | None = page
                if end and (inside := sum(place[0] <= end for place in page.places)):
                    page, rest = page.split(inside)
                    held, is_full = _joined(held, page), page.position.record >= end
                elif (end and page.position.record < end) or (not end and (held or self._is_grouped(page))):
                    held, size, rest = _joined(held, page), size + sum(map(len, page.items)), None
                    filled = max(size / _STRETCH_BYTES, len(held.items) / _STRETCH_ITEMS)
                    is_full = not end and filled > (_SHARE_FOR_A_PIPE if self.drains else 1)
                if held and (rest or is_full or page.is_last):
                    for part in self._dealt(held, start, done):
                        yield part
                    start, end, done, held, size = held.position.record, 0, 0, None, 0
                if rest:
                    start = rest.position.record
                    yield rest

    def _dealt(self, held: Page, start: int, done: int) -> list[Page]:
        partitions = list(map(self._partition, held.items))
        sizes, seen = Counter(partitions), Counter[Hashable]()
        turns = []
        for partition in partitions:
            seen[partition] += 1
            turns.append((seen[partition] - 0.5) / sizes[partition])
        order = sorted(range(len(turns)), key=turns.__getitem__)
        ranks = {held.places[at][0]: rank for rank, at in enumerate(order, 1)}
        end = max(ranks, default=start)

        def after(place: tuple[int, ...]) -> RecordPosition:
            return RecordPosition(start, end, ranks[place[0]])

        pages, before = [], held.progress_before or held.progress
        for first in range(done, len(order), 1000):
            part = order[first : first + 1000]
            places = [held.places[at] for at in part]
            share = (first + len(part)) / len(order)
            progress = (held.progress_before[0] + (held.progress[0] - held.progress_before[0]) * share,)
            items = [held.items[at] for at in part]
            pages.append(
                Page(items, places, after(places[-1]), progress, Counts(read=len(part)), after, before)
            )
            before = progress
        last = Page(
            [], [], held.position, held.progress, Counts(read=len(held.rejects)), is_last=held.is_last
        )
        last.rejects = held.rejects
        return [*pages, last]


def _joined(held: Page | None, page: Page) -> Page:
    if held is None:
        return page
    joined = held.followed_by(page)
    joined.progress_before = held.progress_before
    return joined
