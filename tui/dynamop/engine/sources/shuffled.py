"""A file's records in an order that spreads their writes over a table's partitions.

A Scan's output and an AWS export are in the order of a hash that only DynamoDB knows, so nothing short of
mixing the whole input helps. It is copied to the job's folder first, a stretch at a time if the disk is
short. Records of one partition key keep their order, so the last one with a key still wins.
"""

import os
import shutil
import sqlite3
import tempfile
import zlib
from contextlib import aclosing, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import orjson

from dynamop.engine.pipeline.page import Page, Reject
from dynamop.engine.pipeline.parts import Pages
from dynamop.engine.sources.records import RecordPosition, RecordSource
from dynamop.files.records import Place, Reader
from dynamop.model.counts import Counts
from dynamop.model.errors import DynamopError, os_errors
from dynamop.model.keys import KeyReader, partition_of
from dynamop.model.tasks import interruptible

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run

SHUFFLED = "$shuffled"  # In a cursor, in place of $spread, as the order is another.
_SHARE_OF_FREE_DISK = 0.25
_MOST_REJECTS = 10_000  # They wait in memory until their stretch is done.
_PAGE_ITEMS, _PAGE_BYTES = 1000, 1_000_000
# Each partition key's records are spaced evenly. Its start is its first record's number times the golden
# ratio, modulo 1, which covers the input more evenly than chance would. Cursors rely on this order.
_IN_ORDER = """
SELECT record, line, file, start, size FROM records
WINDOW alike AS (PARTITION BY hash ORDER BY record ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY (
    row_number() OVER alike - 1
    + min(record) OVER alike % 2147483648 * 2654435769 % 4294967296 / 4294967296.0
) / count(*) OVER alike, record
LIMIT -1 OFFSET ?
"""


class _Stretch:
    """Items in a nameless file, and where each one is in a temporary database. Its methods block."""

    def __init__(self, folder: Path, keys: KeyReader) -> None:
        self._keys, self._file = keys, tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._room = shutil.disk_usage(folder).free * _SHARE_OF_FREE_DISK
        self.index = sqlite3.connect("", check_same_thread=False)
        self.index.execute("CREATE TABLE records (record INTEGER PRIMARY KEY, hash, line, file, start, size)")
        self.rejects: list[Reject] = []
        self.count = self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size > self._room or len(self.rejects) > _MOST_REJECTS

    def _hash(self, item: bytes) -> int:
        try:
            part = partition_of(self._keys.read(item))
        except msgspec.ValidationError:  # The table's sink rejects it.
            return 0
        is_number = self._keys.schema.primary.partition[0].type == "N"  # Then 1 and 1.0 must stay together.
        return zlib.crc32((repr(float(part.text) + 0.0) if is_number else part.text).encode())

    def add(self, page: Page) -> None:
        rows = []
        for (record, line, file), item in zip(page.places, page.items, strict=True):
            rows.append((record, self._hash(item), line, file and os.fsencode(file), self._size, len(item)))
            self._size += len(item)
        self.index.executemany("INSERT INTO records VALUES (?,?,?,?,?,?)", rows)
        self._file.write(b"".join(page.items))
        self.count, self.rejects = self.count + len(rows), self.rejects + page.rejects

    def sort(self, done: int) -> None:
        self._file.flush()
        self._rows = self.index.execute(_IN_ORDER, (done,))

    def next_page(self) -> tuple[list[bytes], list[Place]]:
        items, places, total = [], [], 0
        for record, line, file, start, size in self._rows:
            items.append(os.pread(self._file.fileno(), size, start))
            places.append((record, line, file and os.fsdecode(file)))
            if (total := total + size) > _PAGE_BYTES or len(items) == _PAGE_ITEMS:
                break
        return items, places

    def close(self) -> None:
        self.index.close()
        self._file.close()


class ShuffledSource(RecordSource):
    def __init__(self, reader: Reader, cursor: str | None, keys: KeyReader) -> None:
        super().__init__(reader, cursor and cursor.replace(SHUFFLED, "$spread"))
        self._keys = keys

    def cursor(self, position: RecordPosition) -> str:
        shuffled = {SHUFFLED: position[1:]} if position.spread_end else {}
        return orjson.dumps({"$record": position.record} | shuffled).decode()

    async def pages(self, run: "Run") -> Pages:
        problem = f"Cannot put {self.reader.name} in order"
        try:
            with os_errors(problem):
                async with aclosing(super().pages(run)) as read, aclosing(self._mixed(read, run)) as pages:
                    async for page in pages:
                        yield page
        except sqlite3.OperationalError as error:
            raise DynamopError(problem, str(error), "Free some disk space in TMPDIR") from error

    async def _mixed(self, read: Pages, run: "Run") -> Pages:
        start, end, done = self.start  # A stretch that was begun is mixed again in just the same way.
        rest: Page | None = None
        share, is_last = (run.checkpoint.progress or (0.0,))[0], False
        while not is_last:
            with closing(_Stretch(run.folder.path, self._keys)) as stretch:
                while True:
                    page, rest = rest or await anext(read), None
                    if end and page.position.record > end:
                        page, rest = _up_to(page, end)
                    await interruptible(partial(stretch.add, page), stretch.index.interrupt)
                    if page.is_last or (page.position.record >= end if end else stretch.is_full):
                        break
                end, is_last = page.position.record, page.is_last
                await interruptible(partial(stretch.sort, done), stretch.index.interrupt)
                step = (min(0.99, page.progress[0]) - share) / max(1, stretch.count - done)
                while (part := await interruptible(stretch.next_page, stretch.index.interrupt))[0]:
                    items, places = part
                    after = partial(_after, RecordPosition(start, end, done), places)
                    before, share, done = share, share + step * len(items), done + len(items)
                    yield Page(
                        items, places, after(places[-1]), (share,), Counts(read=len(items)), after, (before,)
                    )
                counts = Counts(read=len(stretch.rejects))
                yield Page(
                    [], [], page.position, page.progress, counts, is_last=is_last, rejects=stretch.rejects
                )
            start, end, done = end, 0, 0


def _after(before: RecordPosition, places: list[Place], place: Place) -> RecordPosition:
    return before._replace(spread_done=before.spread_done + places.index(place) + 1)


def _up_to(page: Page, record: int) -> tuple[Page, Page]:
    """The page's records up to this one, and the rest."""
    count = sum(place[0] <= record for place in page.places)
    head = Page(page.items[:count], page.places[:count], RecordPosition(record), page.progress, Counts())
    head.rejects = [reject for reject in page.rejects if reject.place[0] <= record]
    page.rejects = [reject for reject in page.rejects if reject.place[0] > record]
    page.items, page.places = page.items[count:], page.places[count:]
    return head, page
