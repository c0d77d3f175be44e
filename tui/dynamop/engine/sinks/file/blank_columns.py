"""Noticing a column that was asked for and that no item has, which is usually misspelt."""

from typing import Any

import orjson

from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Counter
from dynamop.engine.pipeline.run import Run
from dynamop.model.text import did_you_mean

_MOST_NAMES = 2000


class BlankColumns(Counter):
    state_name = "columns"

    def __init__(self, columns: tuple[str, ...]) -> None:
        self._unseen, self._others = list(columns), set[str]()

    async def open(self, run: Run, saved: Any) -> None:
        self._run, self._unseen = run, self._unseen if saved is None else list(saved)

    def count(self, page: Page) -> None:
        if self._unseen and page.items and len(self._others) < _MOST_NAMES:
            self._others.update(orjson.loads(page.items[0]))
        self._unseen = [name for name in self._unseen if not _any_has(page.items, name)]

    def state(self) -> list[str]:
        return self._unseen

    async def finish(self) -> None:
        counts = self._run.checkpoint.counts
        for name in self._unseen if self._run.reason is None else ():
            hint = did_you_mean(name, self._others, "Check --columns")
            counts.note(f"written, and no item has {name}, so that column is blank. {hint}", counts.written)


def _any_has(items: list[bytes], name: str) -> bool:
    spelt = name.encode() if name.isascii() and name.isidentifier() else b""  # Others may be escaped.
    return any(spelt in item and name in orjson.loads(item) for item in items)
