"""A value as a grid shows it. Missing, null and empty all look different, with or without colour."""

import re
import time
from typing import Literal, NamedTuple

import msgspec
import orjson

from dynamop.model.plain import value_text
from dynamop.model.text import byte_size, shorten, visible
from dynamop.model.values import Item, Value, changed_names

Kind = Literal["text", "number", "constant", "quiet"]
WIDEST = 120
_PARSED_BYTES = 4000
_NAMES_A_TIME = re.compile(
    r"(?-i:At$)|_at$|time|date|^ts$|_ts$|ttl|expir|created|updated|modified|seen", re.I
)
_MISTAKABLE = re.compile(r'null|true|false|·|"".*|\s.*|.*\s|', re.DOTALL)


class Cell(NamedTuple):
    text: str
    kind: Kind


MISSING = Cell("·", "quiet")


def holds_times(name: str, samples: list[Value]) -> bool:
    numbers = [value["N"] for value in samples if "N" in value]
    return bool(numbers and _NAMES_A_TIME.search(name)) and any(map(_as_date, numbers[:20]))


def _as_date(digits: str) -> str | None:
    """For epoch seconds or milliseconds from 2001 to 2096."""
    seconds = next((n for n in (float(digits), float(digits) / 1000) if 1e9 <= n < 4e9), None)
    return time.strftime("%Y-%m-%d %H:%MZ", time.gmtime(seconds)) if seconds else None


def cell(value: Value, as_date: bool = False) -> Cell:
    if "S" in value:
        text = value["S"] if len(value["S"]) <= 2 * WIDEST else value["S"][:WIDEST] + value["S"][-WIDEST:]
        return Cell(visible(f'"{text}"' if _MISTAKABLE.fullmatch(text) else text), "text")
    if "N" in value:
        return Cell((as_date and _as_date(value["N"])) or value["N"], "number")
    if "BOOL" in value or "NULL" in value:
        return Cell(value_text(value), "constant")
    if "B" in value:
        return Cell(f"‹{value['B'][:WIDEST]}›", "constant")
    if members := value.get("SS") or value.get("NS") or value.get("BS"):
        return Cell(visible(("{" + ", ".join(members) + "}")[: WIDEST + 1]), "text")
    return Cell(visible(value_text(value)[: WIDEST + 1]), "text")


def changes(old: Item, new: Item) -> dict[str, str]:
    """Each attribute that differs, as `before → after`."""

    def side(item: Item, name: str) -> str:
        return shorten(value_text(item[name]), 60) if name in item else "(none)"

    return {
        name: f"{side(old, name)} → {side(new, name)}" if name in new else "(removed)"
        for name in changed_names(old, new)
    }


def raw_cell(raw: msgspec.Raw | None, as_date: bool) -> Cell:
    if raw is None:
        return MISSING
    encoded = bytes(raw)
    if len(encoded) > _PARSED_BYTES and (kind := re.match(rb'\{\s*"([LM])"', encoded)):
        return Cell(f"{'[…]' if kind[1] == b'L' else '{…}'} {byte_size(len(encoded))} of JSON", "quiet")
    return cell(orjson.loads(encoded), as_date)
