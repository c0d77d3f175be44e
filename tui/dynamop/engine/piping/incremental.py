"""--cursor and --state: reading only what is new, and remembering how far the outputs have it."""

import heapq
import os
import re
import time
from contextlib import aclosing
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dynamop.engine.databases.base import Query
from dynamop.engine.jobs.folder import write_atomically
from dynamop.engine.page import Page, Skip
from dynamop.engine.passwords import expanded_sql
from dynamop.engine.pipeline import Pages, Sink, Source
from dynamop.engine.piping.addresses import full_path
from dynamop.engine.piping.watermark import Mark, next_start, parse_overlap
from dynamop.engine.sources.wrapped import WrappedSource
from dynamop.files.census import split_attributes
from dynamop.files.stores import DISK
from dynamop.model.errors import DynamopError, UsageError, os_errors
from dynamop.model.selection import Selection
from dynamop.model.values import Value

if TYPE_CHECKING:
    from dynamop.engine.run import Run

_PLACEHOLDER = re.compile(r"('?)\$\{\{cursor://([^|}]+)(?:\|([^}]*))?\}\}\1")


class State(Struct, forbid_unknown_fields=True, omit_defaults=True):
    cursor: str
    source: str = ""
    start: dict[str, str] | None = None  # As {"S": text} or {"N": digits}. The next run reads from here.
    largest: dict[str, str] | None = None
    columns: dict[str, list[str]] = {}  # What each database table has been given so far.


def _mark(value: Value | None) -> Mark | None:
    return None if not value else Decimal(value["N"]) if "N" in value else value.get("S")


def _typed(mark: Mark | None) -> Value | None:
    return None if mark is None else {"S": mark} if isinstance(mark, str) else {"N": format(mark, "f")}


def read_state(path: str) -> State | None:
    if not os.path.exists(path):
        return None
    try:
        with os_errors(f"Cannot read {path}"):
            state = msgspec.json.decode(Path(path).read_bytes(), type=State)
        _mark(state.start), _mark(state.largest)
    except (msgspec.DecodeError, ArithmeticError, UnicodeError, RecursionError):
        next_step = "Name another file, or delete this one to load everything again"
        raise DynamopError(f"Cannot read {path}", "it is not a state file", next_step) from None
    return state


def has_placeholder(text: str | None) -> bool:
    return bool(text and _PLACEHOLDER.search(text))


def bound_query(text: str, folder: str, secrets: set[str]) -> Query:
    """Each ${{cursor://FILE|default}}, with any quotes around it, becomes a value to bind."""
    parts = _PLACEHOLDER.split(expanded_sql(text, secrets))
    query: Query = [parts[0]]
    for quote, path, default, after in zip(*(parts[at::4] for at in range(1, 5)), strict=True):
        state = read_state(full_path(path, folder))
        value = _mark(state.start) if state else None
        if value is None and default is None:
            next_step = f"Give a default, as in ${{{{cursor://{path}|1970-01-01}}}}"
            raise UsageError(f"Cannot take a cursor from {path}", "no run has saved one yet", next_step)
        if value is None:
            value = Decimal(default) if not quote and re.fullmatch(r"-?\d+(\.\d+)?", default) else default
        query += [int(value) if isinstance(value, Decimal) and value == int(value) else value, after]
    return query


class Increment(Sink):
    """As a sink, it only keeps the largest values in the checkpoint."""

    acts_only_on_commit = True

    def __init__(self, attribute: str, path: str, overlap: str | None) -> None:
        DISK.check_destination(path)
        self.attribute, self._path = attribute, path
        self._overlap = None if overlap is None else parse_overlap(overlap)
        self.state = read_state(path) or State(attribute)
        self.start = _mark(self.state.start)
        self._top: list[Mark] = []
        self._is_snapshot = True

    def belongs_to(self, source: str) -> None:
        """Another table's cursor would skip this one's items."""
        state = self.state
        if (state.cursor, state.source or source) != (self.attribute, source):
            cause = f"it is for {state.cursor} of {state.source}, not {self.attribute} of {source}"
            raise UsageError(f"Cannot use {self._path}", cause, "Give each load a state file of its own")
        state.source = source

    def narrowed(self, selection: Selection) -> Selection:
        """So that DynamoDB leaves out the old items, by a key condition where it can."""
        self._is_snapshot = False
        if self.state.start is None or "`" in self.attribute:
            return selection
        test = f"`{self.attribute}` >= :dynamop_cursor"
        values = (selection.values or {}) | {"dynamop_cursor": self.state.start}
        return replace(
            selection, filter=f"({selection.filter}) AND {test}" if selection.filter else test, values=values
        )

    def sift(self, page: Page, filters: bool) -> None:
        found = (split_attributes(item).get(self.attribute) for item in page.items)
        marks = [None if raw is None else _mark(msgspec.json.decode(raw)) for raw in found]
        known = [*self._top, *([] if self.start is None else [self.start])]
        present = {mark for mark in marks if mark is not None}
        if len(set(map(type, [*known, *present]))) > 1:
            cause = "it is text in some items and a number in others, which have no order"
            raise DynamopError(f"Cannot use --cursor {self.attribute}", cause, "Choose another attribute")
        self._top = sorted(heapq.nlargest(2, present.union(self._top)))
        if filters and (start := self.start) is not None:
            old = (at for at, mark in enumerate(marks) if mark is None or mark < start)  # type: ignore[operator]
            page.remove(dict.fromkeys(old, Skip("not new")))
        page.counts.note(f"had no {self.attribute}, and --cursor cannot follow those", marks.count(None))

    async def open(self, run: "Run", mark: Any) -> None:
        self._top = [value for value in map(_mark, mark or ()) if value is not None]

    def mark(self) -> list[Value | None]:
        return list(map(_typed, self._top))

    def save(self, run: "Run") -> None:
        state = self.state
        if self._top:
            seconds = (run.folder.record.created, time.time())
            found = next_start(self._top, _mark(state.largest), self._is_snapshot, seconds, self._overlap)
            starts = [start for start in (self.start, found) if start is not None]
            state.start, state.largest = _typed(max(starts, default=None)), _typed(self._top[-1])
        write_atomically(Path(self._path), msgspec.json.format(msgspec.json.encode(state)) + b"\n")


class Watched(WrappedSource):
    def __init__(self, source: Source, increment: Increment, filters: bool) -> None:
        """`filters` is false for a query that leaves out the old rows itself."""
        super().__init__(source)
        self._increment, self._filters = increment, filters

    async def pages(self, run: "Run") -> Pages:
        async with aclosing(self.source.pages(run)) as pages:
            async for page in pages:
                self._increment.sift(page, self._filters)
                yield page
