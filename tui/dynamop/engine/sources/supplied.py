"""Items that a Python caller hands over."""

from collections.abc import Iterator
from typing import Any

from dynamop.files.records import Batch, Reader


class SuppliedReader(Reader):
    name = "Python"

    def __init__(self, batches: Iterator[list[Any]]) -> None:
        """Each record is a typed item's JSON, or a BadItem."""
        self._batches, self.convert = batches, bytes

    def batches(self) -> Iterator[Batch]:
        first = 1
        for records in self._batches:
            yield Batch([(n, n, None) for n in range(first, first + len(records))], records, 0)
            first += len(records)
