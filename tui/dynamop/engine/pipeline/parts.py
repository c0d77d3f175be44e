"""The parts of a job: one source, steps and sinks. The runner moves pages between them."""

from collections import Counter
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dynamop.engine.pipeline.page import Page

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run

Pages = AsyncGenerator[Page, None]


class Source:
    start: Any  # The position that it begins at.
    drains = False  # A pipe is read to its end even after Ctrl-C, so that its writer's cursor is true.
    can_resume = True

    def pages(self, run: "Run") -> Pages:
        """In an order such that a page's position is true once it and all before it are done."""
        raise NotImplementedError

    def cursor(self, position: Any) -> str:
        """A position as one line of JSON, which `--start-key` takes."""
        raise NotImplementedError

    def name_of(self, position: Any, place: Any) -> str:
        """A name for one record of the page at `position`. It is the same in every run, and holds no data."""
        return str(place[0])

    def close(self) -> None:
        pass


class Step:
    def apply(self, pages: Pages, run: "Run") -> Pages:
        """A step that holds pages back may drop them when it is closed; they are read again on resuming."""
        raise NotImplementedError


class Sink:
    """Takes out of each page what it skips or rejects. What is left goes to the next sink."""

    state_name = ""  # What its `mark` is kept under in the checkpoint, if it has one.
    changes_table = False
    acts_only_on_commit = False  # Then a page that was written can still be dropped.
    opens_once = False  # It only prepares the way, so on a cluster the client opens it for all tasks.

    async def open(self, run: "Run", saved: Any) -> None:
        """`mark` is what `mark()` gave at the checkpoint that the job resumes from, or None."""

    async def write(self, page: Page) -> None:
        """Called for several pages at once, which begin in order."""

    async def commit(self, page: Page) -> None:
        """Called for one page at a time, in order, once every sink has written it."""

    def state(self) -> Any:
        """The state after the last commit, as JSON for the checkpoint."""

    def sync(self) -> None:
        """Make what is committed durable. Runs in a thread, while later pages move."""

    async def close(self, complete: bool) -> None:
        """`complete` is false after a stop or a failure."""


def numbered(names: Iterable[str]) -> list[str]:
    """Distinct names for several of one kind: file, file-2."""
    seen, distinct = Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return distinct


@dataclass
class Pipeline:
    source: Source
    steps: list[Step] = field(default_factory=list)
    sinks: list[Sink] = field(default_factory=list)

    @property
    def changes_table(self) -> bool:
        return any(sink.changes_table for sink in self.sinks)
