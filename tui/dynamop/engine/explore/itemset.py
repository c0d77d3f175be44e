"""Loaded items, kept on disk, with the columns and values found in them."""

import os
import tempfile
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import orjson

from dynamop.files.io.output import write_all
from dynamop.model.errors import os_errors
from dynamop.model.plain import plain_line
from dynamop.model.values import Value, ordering, split_attributes, type_of

_MOST_COLUMNS = 500  # Some tables use data as attribute names. The preview still shows them all.
_SAMPLED_ITEMS = 300
_SAMPLED_VALUE_BYTES = 2000


class ItemSet:
    """Rows are the items in view. Sorting and finding rearrange them, within what is loaded."""

    def __init__(self, key_names: Sequence[str] = (), items: Sequence[bytes] = ()) -> None:
        self.key_names = tuple(dict.fromkeys(key_names))
        self.columns: dict[str, list[Value]] = {name: [] for name in self.key_names}  # With sample values.
        self.marked: set[int] = set()  # Item numbers.
        self.sorted_by: tuple[str, bool] | None = None  # A column, and whether it descends.
        self.found_text = ""
        self._order: Sequence[int] | None = None
        self._ends = array("Q", [0])
        self._replaced: dict[int, bytes] = {}
        with os_errors("Cannot make a temporary file"):
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.add(items)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    @property
    def loaded(self) -> int:
        return len(self._ends) - 1

    @property
    def is_rearranged(self) -> bool:
        return self._order is not None

    def __len__(self) -> int:
        return self.loaded if self._order is None else len(self._order)

    def number(self, row: int) -> int:
        return row if self._order is None else self._order[row]

    def __getitem__(self, row: int) -> bytes:
        return self.item(self.number(row))

    def item(self, number: int) -> bytes:
        start, end = self._ends[number], self._ends[number + 1]
        return self._replaced.get(number) or os.pread(self._file.fileno(), end - start, start)

    def add(self, items: Sequence[bytes]) -> None:
        with os_errors("Cannot keep more items in the temporary folder"):
            write_all(self._file.fileno(), b"".join(items))
        for number, item in enumerate(items, self.loaded):
            self._notice(item, is_sampled=number < _SAMPLED_ITEMS)
        self._ends.extend(list(accumulate(map(len, items), initial=self._ends[-1]))[1:])

    def replace(self, number: int, item: bytes) -> None:
        self._replaced[number] = item
        self._notice(item, is_sampled=False)

    def _notice(self, item: bytes, is_sampled: bool) -> None:
        attributes = split_attributes(item)
        if not is_sampled and attributes.keys() <= self.columns.keys():
            return
        for name, raw in attributes.items():
            if name in self.columns and not is_sampled:
                continue
            if name in self.columns or len(self.columns) < _MOST_COLUMNS:
                samples = self.columns.setdefault(name, [])
                if len(raw) < _SAMPLED_VALUE_BYTES:
                    samples.append(orjson.loads(bytes(raw)))

    def common_values(self, name: str) -> list[Value]:
        counts = Counter(orjson.dumps(value) for value in self.columns.get(name, ()))
        return [orjson.loads(value) for value, _ in counts.most_common(50)]

    def rearrange(self, sorted_by: tuple[str, bool] | None, found_text: str) -> None:
        """Reads every loaded item, so call it in a thread. Items without the column come last."""
        numbers: Sequence[int] = range(self.loaded)
        if found_text:
            wanted = orjson.dumps(found_text).decode()[1:-1].casefold()
            numbers = [n for n in numbers if wanted in plain_line(self.item(n)).decode().casefold()]
        if sorted_by:
            keys = {n: _sort_key(split_attributes(self.item(n)).get(sorted_by[0])) for n in numbers}
            present = sorted((n for n in numbers if keys[n]), key=keys.__getitem__, reverse=sorted_by[1])
            numbers = present + [n for n in numbers if not keys[n]]
        self._order = array("I", numbers) if found_text or sorted_by else None
        self.sorted_by, self.found_text = sorted_by, found_text


def _sort_key(raw: msgspec.Raw | None) -> Any:
    if raw is None:
        return None
    value = orjson.loads(bytes(raw))
    order = ordering(value)
    order = bytes(raw) if order is None else order
    return type_of(value), order[:200] if isinstance(order, str | bytes) else order
