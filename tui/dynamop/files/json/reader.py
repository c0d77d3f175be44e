"""JSON input of any size: lines, an array, the AWS CLI's `{"Items": […]}`, or indented objects."""

import itertools
import re
from collections.abc import Iterator
from functools import partial

from dynamop.files.io.input import Input
from dynamop.files.json.documents import DocumentSplitter, first_value, starts_item_list
from dynamop.files.options import ReadOptions
from dynamop.files.records import MAX_RECORD_BYTES, Batch, FileReader, Place, encoded
from dynamop.model.errors import BadItem, DynamopError
from dynamop.model.plain import item_from_record, parse_json
from dynamop.model.schema import Schema

_SNIFFED_CHARACTERS = 3_000_000  # Holds the first record, unless that is far over the item limit.


def item_from_json(key_name: str | None, typed: bool | None, text: bytes) -> bytes:
    # A trailing comma is what is left of an array after its brackets are deleted.
    return encoded(item_from_record(parse_json(text.removesuffix(b",")), key_name, typed))


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A raw carriage return is never part of a JSON string, so it can only end a line."""
    after_return = False
    for chunk in filter(None, chunks):
        rest, after_return = chunk.removeprefix(b"\n") if after_return else chunk, chunk.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


class JsonReader(FileReader):
    def __init__(self, source: Input, options: ReadOptions, schema: Schema | None) -> None:
        super().__init__(source)
        self._options = options
        self._key_name = schema.key_names[0] if schema else None
        typed = {"dynamodb": True, None: None}.get(options.input_format, False)
        self.convert = partial(item_from_json, self._key_name, typed)

    def check(self) -> None:
        self.input.check_text(self._options.encoding)

    def batches(self) -> Iterator[Batch]:
        chunks = _with_line_feeds(self.input.utf8(self._options.encoding))
        head, text = b"", ""
        for chunk in chunks:
            head += chunk
            text = head.decode(errors="replace")
            if len(text) > _SNIFFED_CHARACTERS or text.count("\n") > 1000 or first_value(text) is not None:
                break
        whole = itertools.chain([head], chunks)
        splitter = DocumentSplitter(self.name, self._key_name)
        for places, records in self._lines(whole) if self._is_lines(text) else splitter.split(whole):
            yield Batch(places, records, self.input.fraction)

    def text_of(self, record: bytes | BadItem) -> str | None:
        return record.decode(errors="backslashreplace") if isinstance(record, bytes) else None

    def _is_lines(self, head: str) -> bool:
        start = head.lstrip()
        first_line = start.partition("\n")[0].rstrip()
        if start.startswith("["):
            # A first line such as [1, 2] or [INFO] before lines of objects is one bad record.
            return bool(re.match(r"\[\s*+[^{\]\s].*+\n\s*\{", start)) and not first_line.endswith(",")
        if start and not re.search(r"^[ \t]*\{", start[:100_000], re.MULTILINE):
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

    def _lines(self, chunks: Iterator[bytes]) -> Iterator[tuple[list[Place], list[bytes | BadItem]]]:
        number, pieces, length = 1, [], 0
        for chunk in itertools.chain(chunks, [b"\n"]):
            lines = chunk.split(b"\n")
            length += len(lines[0])
            if length <= MAX_RECORD_BYTES:
                pieces.append(lines[0])
            if len(lines) == 1:
                continue
            lines[0], unfinished = b"".join(pieces), lines.pop()
            places: list[Place] = [
                (n, n, None) for n, line in enumerate(lines, number) if line and not line.isspace()
            ]
            records: list[bytes | BadItem] = [lines[place[0] - number] for place in places]
            if length > MAX_RECORD_BYTES and places and places[0][0] == number:
                records[0] = BadItem(f"the line is over {MAX_RECORD_BYTES:,} bytes long")
            number, pieces, length = number + len(lines), [unfinished], len(unfinished)
            yield places, records
