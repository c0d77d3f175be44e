"""Several files read as one input, in order."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from dynamop.files.records import Batch, Column, Place, Reader
from dynamop.files.tabular.columns import ColumnTyping
from dynamop.model.errors import BadItem

_RECORDS_PER_FILE = 10**10  # A record's number also tells its file, so a cursor can skip whole files.


def _convert(record: tuple[Callable[[Any], bytes], Any]) -> bytes:
    convert, inner = record
    return convert(inner)


class ManyReader(Reader):
    def __init__(
        self, name: str, paths: list[str], open_file: Callable[[str], Reader], typing: ColumnTyping
    ) -> None:
        """Only one file is open at a time."""
        self.name, self.paths, self._open, self.typing = name, paths, open_file, typing
        self.convert = _convert
        self._root = os.path.dirname(os.path.commonprefix(paths))  # noqa: RUF071 (commonpath spoils a URL)
        self._text_of: dict[Any, Callable[[Any], str | None]] = {}
        self._sizes, self._first = [], 0
        typing.is_shared, digest = True, hashlib.sha256()
        for path in paths:
            with closing(open_file(path)) as reader:
                self._sizes.append(reader.size or 0)
                self.has_text_cells |= reader.has_text_cells
                digest.update(repr((self._shown(path), reader.identity)).encode())
        self.size, self.identity = sum(self._sizes), digest.hexdigest()
        self.can_check_apart = not self.has_text_cells

    def _shown(self, path: str) -> str:
        return path.removeprefix(self._root).lstrip("/")

    def open_file(self, name: str) -> Reader:
        return self._open(next(path for path in self.paths if self._shown(path) == name))

    def check(self) -> None:
        counts: list[int | None] = []
        warnings: list[str] = []
        columns: dict[str, Column] = {}
        for path in self.paths:
            with closing(self._open(path)) as reader:
                reader.check()
                counts.append(reader.count)
                warnings += reader.warnings
                columns |= {column.name: column for column in reader.columns}  # Later ones have seen more.
        self.typing.is_surveyed = True
        self.count = None if None in counts else sum(filter(None, counts))
        self.columns, self.warnings = list(columns.values()), list(dict.fromkeys(warnings))[:10]
        if columns:
            self.typing.check_asked(list(columns))

    def skip(self, record: int) -> None:
        self._first = record // _RECORDS_PER_FILE

    def batches(self) -> Iterator[Batch]:
        starts = list(itertools.accumulate(self._sizes, initial=0))
        for number, path in list(enumerate(self.paths))[self._first :]:
            before, shown, base = starts[number], self._shown(path), number * _RECORDS_PER_FILE
            with closing(self._open(path)) as reader:
                for batch in reader.batches():
                    self._text_of[reader.convert] = reader.text_of
                    places: list[Place] = [(base + record, line, shown) for record, line, _ in batch.places]
                    records = [r if isinstance(r, BadItem) else (reader.convert, r) for r in batch.records]
                    yield Batch(
                        places, records, (before + batch.fraction * self._sizes[number]) / (self.size or 1)
                    )

    def text_of(self, record: Any) -> str | None:
        return (
            getattr(record, "text", None)
            if isinstance(record, BadItem)
            else self._text_of[record[0]](record[1])
        )
