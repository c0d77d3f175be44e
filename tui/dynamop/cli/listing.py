"""Items as one line each, whatever the length of their keys, so that a page never outgrows the terminal."""

import unicodedata
from collections.abc import Sequence

import orjson

from dynamop.model.plain import plain_text, value_text
from dynamop.model.schema import Schema
from dynamop.model.text import visible
from dynamop.model.values import Item, changed_names

_GAP = "  "


def _cells(text: str) -> int:
    return len(text) + (0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text))


def _start(text: str, width: int) -> str:
    text = text[: max(0, width)]
    while text and _cells(text) > width:
        text = text[:-1]
    return text


def _fitted(text: str, width: int, keeps_end: bool = False) -> str:
    if _cells(text[: width + 1]) <= width:
        return text
    end = _start(text[::-1], width // 2)[::-1] if keeps_end else ""
    return f"{_start(text, width - 1 - _cells(end))}…{end}"


def _key_columns(items: Sequence[Item], schema: Schema, width: int) -> list[str]:
    """A heading, and then each item's key, all of one width: at most half of the line."""
    columns = [
        [visible(name), *(visible(value_text(item[name])) if name in item else "" for item in items)]
        for name in schema.key_names
    ]
    room = max(width // 2, 8) - len(_GAP) * len(columns)
    for done, column in enumerate(sorted(columns, key=lambda column: max(map(_cells, column)))):
        share = max(1, min(max(map(_cells, column)), room // (len(columns) - done)))
        texts = [_fitted(text, share, keeps_end=True) for text in column]
        column[:] = [text + " " * (share - _cells(text)) + _GAP for text in texts]
        room -= share
    return list(map("".join, zip(*columns, strict=True)))


def _lines(keys: list[str], rests: list[str], width: int) -> str:
    rows = zip(keys, ["", *rests], strict=True)
    return "\n".join(_fitted(key + visible(rest), width - 1).rstrip() for key, rest in rows)


def show_items(items: list[bytes], schema: Schema, width: int, first: Sequence[str] = ()) -> str:
    """Each item's key, then the attributes named in `first`, then as much of the rest as fits."""
    parsed = list(map(orjson.loads, items))
    rests = (
        {name: item[name] for name in (*first, *item) if name in item and name not in schema.key_names}
        for item in parsed
    )
    return _lines(_key_columns(parsed, schema, width), [plain_text(r) if r else "" for r in rests], width)


def show_changes(pairs: Sequence[tuple[bytes, bytes]], schema: Schema, width: int) -> str:
    """Each item's key, then each changed attribute before and after."""
    parsed = [(orjson.loads(old), orjson.loads(new)) for old, new in pairs]
    keys = _key_columns([old for old, _ in parsed], schema, width)
    return _lines(keys, [_changes(old, new, width - 1 - _cells(keys[0])) for old, new in parsed], width)


def _changes(old: Item, new: Item, room: int) -> str:
    """Long values give way, and the changes that still do not fit are counted."""
    names = changed_names(old, new)
    sides = [[visible(value_text(it[n])) if n in it else "(none)" for it in (old, new)] for n in names[:room]]
    line = ""
    for shown in range(min(len(names), max(1, room // 10)), 0, -1):
        more = f" +{len(names) - shown} more" if shown < len(names) else ""
        for most in (room, 40, 30, 24, 20, 16, 12, *((9, 6) if shown == 1 else ())):
            changes = (
                f"{name}: " + " → ".join(_fitted(side, most, keeps_end=True) for side in pair)
                for name, pair in zip(names[:shown], sides, strict=False)
            )
            if _cells(line := ", ".join(changes) + more) <= room:
                return line
    return line
