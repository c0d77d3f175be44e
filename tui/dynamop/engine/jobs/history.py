"""A backup read by key: what each item was before the job, and what the job made of it."""

import hashlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import orjson
from msgspec import Raw, Struct

from dynamop.model.errors import DynamopError, os_errors
from dynamop.model.keys import Key, key_identity, key_reader
from dynamop.model.schema import KeyAttribute
from dynamop.model.values import same_item

_NULL = Raw(b"null")


class _Line(Struct):
    old: Raw = _NULL
    new: Raw = _NULL
    void: Raw = _NULL


_decode = msgspec.json.Decoder(_Line).decode


class Change(NamedTuple):
    """None is no item."""

    old: bytes | None
    new: bytes | None
    void: bytes | None

    @classmethod
    def parse(cls, line: bytes) -> "Change":
        parts = msgspec.structs.astuple(_decode(line))
        return cls(*(None if part == _NULL else bytes(part) for part in parts))


class Story(NamedTuple):
    """One key's changes, summed up."""

    digest: bytes
    original: bytes | None
    ours: list[bytes | None]  # Any of these may be what the job left, as it may have died in between.

    def is_ours(self, item: bytes | None) -> bool:
        return any(same_bytes(item, written) for written in self.ours)


def same_bytes(a: bytes | None, b: bytes | None) -> bool:
    return a == b or (a is not None and b is not None and same_item(orjson.loads(a), orjson.loads(b)))


def key_digest(key: Key) -> bytes:
    return hashlib.blake2b(key_identity(key), digest_size=16).digest()


class History:
    """An index of the backup, on disk so that memory stays flat. Its order spreads keys over partitions."""

    def __init__(self, path: Path, keys: tuple[KeyAttribute, ...]) -> None:
        self._path, self._read_key = path, key_reader(keys)
        with os_errors(f"Cannot read {path}"):
            self._file = path.open("rb")
        self._indexed = 0
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.execute("CREATE TABLE line (digest BLOB, at INTEGER, kind INTEGER)")

    def close(self) -> None:
        self._file.close()
        self._db.close()

    def _new_lines(self) -> Iterator[tuple[bytes, int, int]]:
        self._file.seek(self._indexed)
        for line in self._file:
            if not line.endswith(b"\n"):
                return  # Cut off by a kill, so its change was never sent.
            change = Change.parse(line)
            kind = 0 if change.void else 1 if change.new is None else 2 if change.old is None else 3
            yield (
                key_digest(self._read_key(change.void or change.old or change.new or b"")),
                self._indexed,
                kind,
            )
            self._indexed += len(line)

    def catch_up(self) -> None:
        try:
            self._db.executemany("INSERT INTO line VALUES (?, ?, ?)", self._new_lines())
            self._db.execute("CREATE INDEX IF NOT EXISTS by_key ON line (digest, at, kind)")
        except msgspec.DecodeError as error:
            cause = f"the line at byte {self._indexed:,} is damaged"
            raise DynamopError(f"Cannot read {self._path}", cause, "Mend or remove that line") from error
        except sqlite3.OperationalError as error:
            raise DynamopError("Cannot index the backup", str(error), "Free space in TMPDIR") from error

    def totals(self, after: bytes = b"") -> tuple[int, int, int]:
        """How many keys the job deleted, added and replaced, going by each key's first change."""
        query = """SELECT kind, count(*) FROM (
            SELECT kind, min(at) FROM line WHERE digest > ? GROUP BY digest
            HAVING sum(kind > 0) > sum(kind = 0)
        ) GROUP BY kind"""
        counts = dict(self._db.execute(query, (after,)))
        return counts.get(1, 0), counts.get(2, 0), counts.get(3, 0)

    def story(self, key: Key) -> Story | None:
        digest = key_digest(key)
        return self._story(
            digest, [at for (at,) in self._db.execute("SELECT at FROM line WHERE digest = ?", (digest,))]
        )

    def stories(self, after: bytes = b"", order: Literal["digest", "min(at)"] = "digest") -> Iterator[Story]:
        query = f"SELECT digest, group_concat(at) FROM line WHERE digest > ? GROUP BY digest ORDER BY {order}"
        for digest, offsets in self._db.execute(query, (after,)):
            if story := self._story(digest, list(map(int, offsets.split(",")))):
                yield story

    def _story(self, digest: bytes, offsets: list[int]) -> Story | None:
        changes: list[Change] = []
        for at in sorted(offsets):
            self._file.seek(at)
            change = Change.parse(self._file.readline())
            if change.void:
                del changes[-1:]
            else:
                changes.append(change)
        if not changes:
            return None
        story = Story(digest, changes[0].old, [change.new for change in changes])
        for change in changes[1:]:
            # A key's first backup stands, unless what we replaced later was someone else's write. A
            # cluster's tasks are in no order, so ours may be any of the job's writes.
            if not story.is_ours(change.old):
                story = story._replace(original=change.old)
        return story
