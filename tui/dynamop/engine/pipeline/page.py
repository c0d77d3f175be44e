"""The unit that moves through a pipeline, and the counts that account for every item in it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from msgspec import Struct

from dynamop.model.changes import Left

NOT_LOADED = "did not reach"  # Starts the note for items that wait for a database's transaction.


class Counts(Struct):
    """read + added = written + skipped + rejected."""

    read: int = 0
    written: int = 0
    rejected: int = 0
    skipped: dict[str, int] = {}  # By reason.
    added: int = 0  # By steps that make several items of one.
    scanned: int = 0  # What DynamoDB read to find the items, matching or not.
    changed: int = 0  # Of the skipped and rejected: left because someone else wrote them, and listed by key.
    uncertain: int = 0  # Of those: the job may have changed them first.
    notes: dict[str, int] = {}  # Things worth telling about items that are counted above.

    @property
    def total_skipped(self) -> int:
        return sum(self.skipped.values())

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count

    def note(self, what: str, count: int = 1) -> None:
        if count:
            self.notes[what] = self.notes.get(what, 0) + count

    def add(self, other: "Counts") -> None:
        self.read += other.read
        self.written += other.written
        self.rejected += other.rejected
        self.added += other.added
        self.changed += other.changed
        self.uncertain += other.uncertain
        self.scanned += other.scanned
        for reason, count in other.skipped.items():
            self.skip(reason, count)
        for what, count in other.notes.items():
            self.note(what, count)


class Reject(NamedTuple):
    place: Any
    cause: str
    record: bytes | str | None  # A typed item, or the text of a record that never became one.


class Skip(NamedTuple):
    reason: str


def outcome_of(left: Left) -> Skip | str:
    return left.cause if left.is_rejected else Skip(left.cause)


# Given a place and a newer version of its item: what the steps make of that, or its outcome.
Rework = Callable[[Any, bytes], Awaitable[list[bytes] | Skip | str]]


@dataclass(slots=True)
class Page:
    items: list[bytes]  # Typed JSON, one line each.
    places: list[Any]  # Where each item came from: a file's Place, or the table's item as it was read.
    position: Any  # Where the source goes on from, once this page is done.
    progress: tuple[float, ...]  # From 0 to 1 for each of the source's segments.
    counts: Counts
    locate: Callable[[Any], Any] | None = None  # The position just after a place.
    progress_before: tuple[float, ...] = ()
    is_last: bool = False
    rejects: list[Reject] = field(default_factory=list)
    changed: list[bytes] = field(default_factory=list)  # The keys of items left because they had changed.
    rework: "Rework | None" = None  # Set by the steps.
    verdict: str = ""  # What a reviewer decided.

    def remove(self, outcomes: Mapping[int, Skip | str]) -> None:
        """Take out the items at these positions. Text is the cause of a rejection."""
        if not outcomes:
            return
        for at, outcome in sorted(outcomes.items()):
            if isinstance(outcome, Skip):
                self.counts.skip(outcome.reason)
            else:
                self.rejects.append(Reject(self.places[at], outcome, self.items[at]))
        self.items = [item for at, item in enumerate(self.items) if at not in outcomes]
        self.places = [place for at, place in enumerate(self.places) if at not in outcomes]

    def items_within(self, records: int | None) -> int:
        """How many of the first `records` are not rejects; at least one, as a cut follows an item."""
        if not records or not self.rejects:
            return records or len(self.items) or 1
        first = sorted([*self.places, *(reject.place for reject in self.rejects)])[:records]
        return max(1, len(set(first).intersection(self.places)))

    def split(self, count: int) -> tuple["Page", "Page | None"]:
        """The first `count` items and the rest, if there is one and the source can stop between them."""
        while count < len(self.items) and self.places[count] is self.places[count - 1]:
            count += 1  # Items made from one record stay together.
        if count >= len(self.items) or self.locate is None:
            return self, None
        last, share = self.places[count - 1], count / len(self.items)
        before = self.progress_before or self.progress
        midway = tuple(
            start + (end - start) * share for start, end in zip(before, self.progress, strict=True)
        )
        early = [reject for reject in self.rejects if isinstance(last, tuple) and reject.place < last]
        counts = Counts(read=count + len(early), scanned=int(self.counts.scanned * share))
        head = replace(
            self, items=self.items[:count], places=self.places[:count], counts=counts, rejects=early
        )
        self.changed = []
        head.position, head.progress, head.is_last = self.locate(last), midway, False
        self.items, self.places, self.progress_before = self.items[count:], self.places[count:], midway
        if early:
            self.rejects = [reject for reject in self.rejects if reject.place >= last]
        self.counts.read -= counts.read
        self.counts.scanned -= counts.scanned
        return head, self

    def followed_by(self, later: "Page") -> "Page":
        later.counts.add(self.counts)
        items, places, rejects = (
            self.items + later.items,
            self.places + later.places,
            self.rejects + later.rejects,
        )
        changed = self.changed + later.changed
        return replace(
            later, items=items, places=places, rejects=rejects, changed=changed, locate=None, rework=None
        )
