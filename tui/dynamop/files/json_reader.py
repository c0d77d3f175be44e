"""JSON input of any size: lines, an array, the AWS CLI's `{"Items": […]}`, or indented objects."""

import io
import itertools
import re
from collections.abc import Iterator
from functools import partial

import orjson

from dynamop.files.input import Input
from dynamop.files.json_documents import DocumentSplitter, first_value, starts_item_list
from dynamop.files.options import ReadOptions
from dynamop.files.records import MAX_RECORD_CHARACTERS, Batch, Place, Reader
from dynamop.model.errors import BadItem, DynamopError
from dynamop.model.plain import item_from_record, parse_json
from dynamop.model.schema import Schema
from dynamop.model.values import MAX_ITEM_BYTES, check_size

_SNIFFED_CHARACTERS = 3_000_000  # Holds the first record, unless that is far over the item limit.


def item_from_json(key_name: str | None, typed: bool | None, text: str) -> bytes:
    item = item_from_record(parse_json(text), key_name, typed)
    encoded = orjson.dumps(item)
    if len(encoded) > MAX_ITEM_BYTES:  # An item is never larger than its JSON.
        check_size(item)
    return encoded


class JsonReader(Reader):
    def __init__(self, source: Input, options: ReadOptions, schema: Schema | None) -> None:
        self._input, self._options = source, options
        self.name, self.identity, self.is_pipe, self.size = (
            source.name,
            source.identity,
            source.is_pipe,
            source.size,
        )
        self._key_name = schema.key_names[0] if schema else None
        typed = {"dynamodb": True, None: None}.get(options.input_format, False)
        self.convert = partial(item_from_json, self._key_name, typed)

    def check(self) -> None:
        self._input.check_text(self._options.encoding)

    def close(self) -> None:
        self._input.close()

    def batches(self) -> Iterator[Batch]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        chunks = (newlines.decode(text) for text in self._input.text(self._options.encoding))
        head = ""
        for chunk in chunks:
            head += chunk
            if len(head) > _SNIFFED_CHARACTERS or head.count("\n") > 1000 or first_value(head) is not None:
                break
        chunks = (chunk for chunk in itertools.chain([head], chunks))
        if self._is_lines(head):
            pairs = self._lines(chunks)
        else:
            pairs = DocumentSplitter(self.name, self._key_name).split(chunks)
        for places, records in pairs:
            yield Batch(places, records, self._input.fraction)

    def _is_lines(self, head: str) -> bool:
        start = head.lstrip()
        first_line = start.partition("\n")[0].rstrip()
        if start.startswith("["):
            # A first line such as [1, 2] or [INFO] before lines of objects is one bad record.
            return bool(re.match(r"\[\s*[^{\]\s].*\n\s*\{", start)) and not first_line.endswith(",")
        if start and not re.search(r"^\s*\{", start[:100_000], re.MULTILINE):
            raise DynamopError(
                f"Cannot read {self.name}",
                "it is not JSON: no line starts with { or [",
                "Give JSON lines or a JSON array, or name the format with --input-format",
            )
        if starts_item_list(start, 0, self._key_name):
            return False
        end = first_value(start)
        if end is None:
            return first_line != "{"
        return end == len(first_line.removesuffix(","))

    def _lines(self, chunks: Iterator[str]) -> Iterator[tuple[list[Place], list[str | BadItem]]]:
        number, pieces, length = 1, [], 0
        for chunk in itertools.chain(chunks, "\n"):
            first, *others = chunk.split("\n")
            length += len(first)
            if length <= MAX_RECORD_CHARACTERS:
                pieces.append(first)
            if not others:
                continue
            lines = ["".join(pieces), *others[:-1]]
            places: list[Place] = [
                (n, n, None) for n, line in enumerate(lines, number) if line and not line.isspace()
            ]
            # A trailing comma is what is left of an array after its brackets are deleted.
            records: list[str | BadItem] = [lines[n - number].removesuffix(",") for n, _, _ in places]
            if length > MAX_RECORD_CHARACTERS and places and places[0][0] == number:
                records[0] = BadItem(f"the line is over {MAX_RECORD_CHARACTERS:,} characters long")
            number, pieces, length = number + len(lines), [others[-1]], len(others[-1])
            yield places, records
