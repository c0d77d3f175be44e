"""A resumed move goes on with what the steps first made of each item.

A script may give another result each time, such as a random key, which would leave a second copy.
"""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import orjson

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History
from dynamop.engine.jobs.journal import change
from dynamop.engine.page import Page
from dynamop.engine.pipeline import Pages, Step
from dynamop.engine.steps.as_read import as_read
from dynamop.model.errors import BadItem

if TYPE_CHECKING:
    from dynamop.engine.run import Run

_RESULTS = "results.jsonl"  # A journal, from each item as it was read to a list of its results.


def _by_place(page: Page) -> Iterator[tuple[Any, list[bytes]]]:
    """Items made from one share its place."""
    for _, group in itertools.groupby(zip(page.places, page.items, strict=True), lambda pair: id(pair[0])):
        places, items = zip(*group, strict=True)
        yield places[0], list(items)


class Replay(Step):
    def __init__(self, source: Table, target: Table, target_backup: str) -> None:
        self._source, self._target, self._target_backup = source, target, target_backup

    async def apply(self, pages: Pages, run: "Run") -> Pages:
        journal, folder = run.journal(_RESULTS), run.folder.path
        with (
            closing(History(folder / _RESULTS, self._source.schema.primary.keys)) as self._results,
            closing(History(folder / self._target_backup, self._target.schema.primary.keys)) as self._copies,
        ):
            for history in (self._results, self._copies):  # Only earlier runs matter.
                await asyncio.to_thread(history.catch_up)
            async for page in pages:
                await journal.record(self._replay(page))
                yield page

    def _begun(self, item: bytes) -> tuple[bytes, list[bytes]] | None:
        """The item as an earlier run read it, and its results, if that run went on to write any."""
        story = self._results.story(self._source.keys.read(item))
        if story and story.original:
            made = [orjson.dumps(result["M"]) for result in orjson.loads(story.ours[-1] or b"")["made"]["L"]]
            for result in made:
                with suppress(BadItem):
                    if self._copies.story(self._target.keys.checked(result)):
                        return story.original, made
        return None

    def _replay(self, page: Page) -> list[bytes]:
        """Returns a journal line for each item that is new."""
        groups, lines = list(_by_place(page)), []
        page.items, page.places = [], []
        for place, made in groups:
            if begun := self._begun(as_read(place)):
                page.counts.added += len(begun[1]) - len(made)
                place, made = begun  # So the item is deleted only if it is still the one that was copied.
            else:
                lines.append(change(as_read(place), b'{"made":{"L":[{"M":%b}]}}' % b'},{"M":'.join(made)))
            page.items += made
            page.places += [place] * len(made)
        return lines
