"""After a kill, a job goes on with what its steps first made of each item.

A script may give another result each time, such as a random key, which would leave a second copy.
"""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any

import orjson
from msgspec import ValidationError

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History, key_digest
from dynamop.engine.jobs.journal import change
from dynamop.engine.page import Page
from dynamop.engine.pipeline import Pages, Step
from dynamop.engine.plan import Plan
from dynamop.engine.sinks.table import TableSink
from dynamop.engine.sources.records import RecordSource
from dynamop.engine.sources.table import TableSource
from dynamop.engine.steps.as_read import as_read
from dynamop.engine.steps.catalog import SCRIPTS
from dynamop.engine.steps.reach import may_change
from dynamop.engine.steps.transform import Transform
from dynamop.model.errors import BadItem
from dynamop.model.keys import key_reader
from dynamop.model.schema import KeyAttribute

if TYPE_CHECKING:
    from dynamop.engine.run import Run

_RESULTS = "results.jsonl"  # A journal, from each item's origin to a list of its results.
_NAMED = (KeyAttribute("origin", "S", is_sort=False),)
_INDEX = b'{"origin":{"S":"index"}}'  # Its entry is an `index` that no script has been given yet.


def _by_place(page: Page) -> Iterator[tuple[Any, list[bytes]]]:
    """Items made from one share its place."""
    for _, group in itertools.groupby(zip(page.places, page.items, strict=True), lambda pair: id(pair[0])):
        places, items = zip(*group, strict=True)
        yield places[0], list(items)


class Replay(Step):
    """For a move, where an item's origin is the whole item as it was read."""

    def __init__(self, keys: tuple[KeyAttribute, ...], target: Table, target_backup: str) -> None:
        self._keys, self._read_key = keys, key_reader(keys)
        self._target, self._target_backup = target, target_backup
        self._results: History | None = None

    async def apply(self, pages: Pages, run: "Run") -> Pages:
        journal, folder = run.journal(_RESULTS), run.folder.path
        with ExitStack() as stack:
            if run.checkpoint.needs_recount:  # A clean stop leaves nothing written past the checkpoint.
                self._results = stack.enter_context(closing(History(folder / _RESULTS, self._keys)))
                self._copies = History(folder / self._target_backup, self._target.schema.primary.keys)
                for history in (self._results, stack.enter_context(closing(self._copies))):
                    await asyncio.to_thread(history.catch_up)  # Only earlier runs matter.
                self._resuming(self._results)
            async for page in pages:
                await journal.record(self._replay(page))
                yield page

    def _resuming(self, results: History) -> None:
        pass

    def _origin(self, place: Any, made: list[bytes]) -> bytes | None:
        """An item whose key names where these came from; None if there is no need to remember them."""
        return as_read(place)

    def _place_of(self, origin: bytes, place: Any) -> Any:
        return origin  # So the item is deleted only if it is still the one that was copied.

    def _begun(self, origin: bytes) -> tuple[bytes, list[bytes]] | None:
        """The origin as an earlier run saw it, and its results, if that run went on to write any."""
        story = self._results and self._results.story(self._read_key(origin))
        if story and story.original:
            made = [orjson.dumps(result["M"]) for result in orjson.loads(story.ours[-1] or b"")["made"]["L"]]
            for result in made:
                with suppress(BadItem):
                    if (copy := self._copies.story(self._target.keys.checked(result))) and copy.is_ours(
                        result
                    ):
                        return story.original, made
        return None

    def _replay(self, page: Page) -> list[bytes]:
        """Returns a journal line for each item that is new."""
        groups, lines = list(_by_place(page)), []
        page.items, page.places = [], []
        for place, made in groups:
            origin = self._origin(place, made)
            if origin and (begun := self._begun(origin)):
                page.counts.added += len(begun[1]) - len(made)
                place, made = self._place_of(begun[0], place), begun[1]
            elif origin:
                lines.append(change(origin, b'{"made":{"L":[{"M":%b}]}}' % b'},{"M":'.join(made)))
            page.items += made
            page.places += [place] * len(made)
        return lines


class _RecordReplay(Replay):
    """An origin is a record's number, so nothing that a step hides is kept."""

    def _origin(self, place: Any, made: list[bytes]) -> bytes | None:
        return b'{"origin":{"S":"%d"}}' % place[0]

    def _place_of(self, origin: bytes, place: Any) -> Any:
        return place


class _TableReplay(_RecordReplay):
    """An origin is a digest of the item's key."""

    def __init__(self, source: Table, target: Table, transform: Transform) -> None:
        super().__init__(_NAMED, target, TableSink.backup)
        self._source, self._transform = source, transform

    def _origin(self, place: Any, made: list[bytes]) -> bytes | None:
        item, read = as_read(place), self._target.keys.read
        with suppress(ValidationError):
            if len(made) == 1 and read(made[0]) == read(item):
                return None
        return b'{"origin":{"S":"%b"}}' % key_digest(self._source.keys.read(item)).hex().encode()

    def _resuming(self, results: History) -> None:
        """Segments come in another order now, so a key made of an earlier `index` could be made twice."""
        if story := results.story(self._read_key(_INDEX)):
            self._transform.next_index = int(orjson.loads(story.ours[-1] or b"")["next"]["N"])

    def _replay(self, page: Page) -> list[bytes]:
        lines = super()._replay(page)
        return lines and [change(_INDEX, b'{"next":{"N":"%d"}}' % self._transform.next_index), *lines]


def replay_made_keys(plan: Plan, target: Table) -> None:
    """For a job that reads one table or input, and keeps a backup of what it writes to `target`."""
    steps, source = getattr(plan.spec, "steps", ()), plan.pipeline.source
    runs_code = any(step.name in (*SCRIPTS, "compute") for step in steps)
    is_on_cluster = plan.spec.cluster or (plan.folder and plan.folder.id is None)  # A task's folder is lost.
    if not (runs_code and may_change(steps, target.schema.key_names) and source.can_resume) or is_on_cluster:
        return
    transform = next(step for step in plan.pipeline.steps if isinstance(step, Transform))
    if isinstance(source, TableSource):
        plan.pipeline.steps.append(_TableReplay(source.table, target, transform))
    elif isinstance(source, RecordSource):
        plan.pipeline.steps.append(_RecordReplay(_NAMED, target, TableSink.backup))
