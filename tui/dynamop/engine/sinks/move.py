"""The two halves of a move. The second sees only what the first has made durable."""

import hashlib
from typing import Any

import orjson

from dynamop.dynamo.table import Table
from dynamop.engine.jobs.history import History, same_bytes
from dynamop.engine.jobs.journal import change
from dynamop.engine.page import Page, Skip
from dynamop.engine.run import Run
from dynamop.engine.sinks.table import Swap, TableSink
from dynamop.engine.steps.as_read import as_read
from dynamop.model.errors import BadItem
from dynamop.model.keys import Key, encode_key

_COLLIDES = "the target has a different item with its key, so it stays in the source"
_CHANGED = (
    "someone changed or deleted it after it was read, so the source is left alone; the target has the copy"
)
_PARTLY_COPIED = "it was copied, but another item made from the same one was not, so that stays in the source"
_ORIGINS = "origins.jsonl"  # A digest of the source item that each copy was made from.


class MoveCopySink(TableSink):
    """Puts each item where there is none. An equal item counts as its copy, as after a stop."""

    def __init__(self, source: Table, target: Table, backed_up: bool, dry_run: bool) -> None:
        super().__init__(target, backed_up)
        self._source, self.changes_table = source, not dry_run
        self._histories: list[History] = []

    async def open(self, run: Run, mark: Any) -> None:
        await super().open(run, mark)
        if self.backed_up:
            self._origins = run.journal(_ORIGINS)
            keys = self.table.schema.primary.keys
            self._histories = [History(run.folder.path / name, keys) for name in (self.backup, _ORIGINS)]

    def _origin(self, key: Key, place: Any) -> bytes:
        source = orjson.dumps(orjson.loads(as_read(place)), option=orjson.OPT_SORT_KEYS)
        digest = hashlib.blake2b(source, digest_size=16).hexdigest()
        return encode_key(key)[:-1] + b',"$from":{"S":"%b"}}' % digest.encode()

    def _is_own_copy(self, key: Key, place: Any, current: bytes) -> bool:
        """Whether an earlier run wrote this for the same source item. A script may vary its results."""
        if not self._histories:
            return False
        written, origin = (history.story(key) for history in self._histories)
        return bool(
            written and origin and written.is_ours(current) and origin.ours[-1] == self._origin(key, place)
        )

    def _keys(self, page: Page) -> list[Key]:
        """Of two items with one key, the first goes and the second stays."""
        keys: dict[Key, None] = {}
        fates = {}
        for at, item in enumerate(page.items):
            try:
                key = self.table.keys.checked(item)
                self.table.keys.check_index_keys(item)
                if key in keys:
                    fates[at] = _COLLIDES
                keys[key] = None
            except BadItem as error:
                fates[at] = str(error)
        page.remove(fates)
        return list(keys)

    async def write(self, page: Page) -> None:
        keys = self._keys(page)
        async with self.order.turn(keys):
            existing = await self.table.get_many(keys)
            for history in self._histories if existing else ():
                history.catch_up()
            fates: dict[int, Skip | str] = {}
            swaps: dict[int, Swap] = {}
            for at, (key, item) in enumerate(zip(keys, page.items, strict=True)):
                current = existing.get(key)
                if current is None or self._is_own_copy(key, page.places[at], current):
                    if not same_bytes(current, item):
                        swaps[at] = (key, current, item)
                # Inside one table, an equal item may itself be about to move away.
                elif self.table is self._source or not same_bytes(current, item):
                    fates[at] = _COLLIDES
            if self.backed_up:
                await self._origins.record(
                    change(None, self._origin(keys[at], page.places[at])) for at in swaps
                )
            page.remove(fates | (await self.swap_all(swaps, _COLLIDES) if self.changes_table else {}))

    async def close(self, complete: bool) -> None:
        for history in self._histories:
            history.close()


class MoveDeleteSink(TableSink):
    async def write(self, page: Page) -> None:
        staying = {id(reject.place) for reject in page.rejects}
        page.remove({at: _PARTLY_COPIED for at, place in enumerate(page.places) if id(place) in staying})
        firsts: dict[int, int] = {}  # Items made from one share its place.
        leaders = [firsts.setdefault(id(place), at) for at, place in enumerate(page.places)]
        olds = {at: as_read(page.places[at]) for at in firsts.values()}
        fates = await self.swap_all(
            {at: (self.table.keys.read(old), old, None) for at, old in olds.items()}, _CHANGED
        )
        page.remove({at: fates[leader] for at, leader in enumerate(leaders) if leader in fates})
