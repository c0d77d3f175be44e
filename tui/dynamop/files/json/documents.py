"""Splitting JSON that is not one record a line, without holding more than a chunk and a record."""

import json
import re
from collections.abc import Iterator

from dynamop.files.records import MAX_RECORD_BYTES, Place
from dynamop.model.errors import BadItem, DynamopError
from dynamop.model.plain import looks_typed

# Only the end of a value is wanted, so numbers are not converted.
_decode = json.JSONDecoder(parse_float=len, parse_int=len).raw_decode
_MOST_DECODED = 3_000_000  # Characters. Longer text could decode to hundreds of megabytes.
_MOST_STRAYS = 10_000  # Values that are not objects. Each is rejected.
_BETWEEN_VALUES = re.compile(r"[\s,]*", re.ASCII)
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|[][{},"]')
_COUNTS = r'"(?:Count|ScannedCount)"\s*:\s*\d+\s*,\s*'
_ITEM_LIST = re.compile(rf'\{{\s*(?:{_COUNTS})*"Items"\s*:\s*\[\s*')
_AFTER_NO_ITEMS = re.compile(r'\]\s*(?:\}|,\s*"(?:Count|ScannedCount)")')


def first_value(text: str) -> int | None:
    """Where the JSON value that opens the text ends, if it is whole and valid."""
    try:
        return _decode(text.lstrip())[1]
    except (ValueError, RecursionError):
        return None


def starts_item_list(text: str, at: int, key_name: str | None) -> int | None:
    """Where the items begin, if the AWS CLI's output starts here rather than an item with `Items`."""
    if not (opening := _ITEM_LIST.match(text, at)):
        return None
    if _AFTER_NO_ITEMS.match(text, opening.end()):
        return opening.end()
    try:
        first = _decode(text[opening.end() : opening.end() + _MOST_DECODED])[0]
    except (ValueError, RecursionError):
        return None
    typed = isinstance(first, dict) and first and all(map(looks_typed, first.values()))
    return (
        opening.end() if typed and (key_name is None or not key_name.isascii() or key_name in first) else None
    )


def _balanced_end(text: str, at: int, depth: int = 0) -> int | None:
    """The end of a value that may be invalid, going by its brackets. None if it is not all here."""
    for token in _TOKEN.finditer(text, at):
        mark = token[0]
        if mark == '"' and text.find("\n", token.end()) < 0:
            return None
        if mark in ",]}" and depth == 0:
            return max(token.start(), at + 1)
        depth += (mark in "[{") - (mark in "]}")
        if mark in "]}" and depth == 0:
            return token.end()
    return None


class DocumentSplitter:
    """Yields the elements of top-level arrays and of the AWS CLI's `Items`, and top-level objects."""

    def __init__(self, name: str, key_name: str | None) -> None:
        self._name, self._key_name = name, key_name
        self._in_array = self._in_item_list = False
        self._number, self._line, self._strays = 0, 1, 0

    def split(self, chunks: Iterator[bytes]) -> Iterator[tuple[list[Place], list[bytes | BadItem]]]:
        text, wanted = "", 0
        for chunk in chunks:
            text += chunk.decode("latin-1")  # Only brackets and quotes matter here, so a byte is a character.
            # Waiting for twice as much keeps a long record from being scanned once for each chunk.
            if len(text) >= wanted:
                places, records, text = self._take(text)
                yield places, records
                if len(text) > MAX_RECORD_BYTES:
                    raise self._error(f"is over {MAX_RECORD_BYTES:,} bytes long, or is never closed")
                wanted = min(2 * len(text), MAX_RECORD_BYTES)
        places, records, text = self._take(text + "\n")
        yield places, records
        if text or self._in_array or self._in_item_list:
            raise self._error("is cut off, or lacks a closing bracket or quote")

    def _error(self, what: str) -> DynamopError:
        cause = f"record {self._number + 1:,}, from line {self._line:,}, {what}"
        return DynamopError(f"Cannot read the rest of {self._name}", cause, "Mend the file there")

    def _take(self, text: str) -> tuple[list[Place], list[bytes | BadItem], str]:
        """The whole records in the text, and the text that is left."""
        places: list[Place] = []
        records: list[bytes | BadItem] = []
        at = counted = 0
        while (at := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if (after := self._pass_structure(text, at)) is None:
                break
            if after > at:
                at = after
                continue
            end: int | None
            try:
                is_decoded = text[at] == "{" and len(text) - at < _MOST_DECODED
                end = _decode(text, at)[1] if is_decoded else _balanced_end(text, at)
            except (ValueError, RecursionError):
                end = _balanced_end(text, at)
            if end is None:
                break
            self._line += text.count("\n", counted, at)
            self._strays += text[at] != "{"
            if self._strays > _MOST_STRAYS:
                raise self._error(f"is not a JSON object, nor are {_MOST_STRAYS:,} before it")
            self._number += 1
            places.append((self._number, self._line, None))
            records.append(text[at:end].encode("latin-1"))
            counted, at = at, end
        self._line += text.count("\n", counted, at)
        return places, records, text[at:]

    def _pass_structure(self, text: str, at: int) -> int | None:
        """Step over what surrounds the records. Gives `at` for a record, and None for too little text."""
        if self._in_array:
            self._in_array = text[at] != "]"
            return at if self._in_array else at + 1
        if self._in_item_list:
            end = _balanced_end(text, at, depth=1)
            self._in_item_list = end is None
            return end
        if text[at] == "[":
            self._in_array = True
            return at + 1
        if items := starts_item_list(text, at, self._key_name):
            self._in_array = self._in_item_list = True
        return items or at
