"""Numbered items, for steps to fill in."""

from collections.abc import Iterator

from dynamop.files.records import Batch, Reader

_BATCH = 5000


class GeneratedReader(Reader):
    identity = ""

    def __init__(self, count: int) -> None:
        self.name, self.count, self.convert = f"generate:{count}", count, bytes
        self._first, self._end = 1, count + 1

    def skip(self, record: int) -> None:
        self._first = record + 1

    def batches(self) -> Iterator[Batch]:
        for first in range(self._first, self._end, _BATCH):
            numbers = range(first, min(first + _BATCH, self._end))
            items = [b'{"id":{"N":"%d"}}' % number for number in numbers]
            yield Batch([(n, n, None) for n in numbers], items, numbers.stop / self._end)
