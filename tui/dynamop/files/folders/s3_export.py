"""AWS's exports to S3, full and incremental, found through their manifests and checked against them."""

import base64
import hashlib
import itertools
import posixpath
from contextlib import closing
from datetime import datetime
from typing import TypeVar

import msgspec
import orjson
from msgspec import Struct

from dynamop.files.folders.many import ManyReader
from dynamop.files.io.input import Input
from dynamop.files.io.stores import Store
from dynamop.files.json.reader import JsonReader
from dynamop.files.options import ReadOptions
from dynamop.files.records import Reader, encoded
from dynamop.files.tabular.columns import ColumnTyping
from dynamop.model.errors import BadItem, DynamopError
from dynamop.model.plain import parse_json
from dynamop.model.values import checked_item

SUMMARY, FILE_LIST = "manifest-summary.json", "manifest-files.json"
# A deletion travels as its key after an attribute with no name, which no real item can have.
DELETION = b'{"":{"NULL":true},'
_DOWNLOAD_AGAIN = "Download the whole export again"
T = TypeVar("T")


class _Summary(Struct, rename="camel"):
    item_count: int
    output_format: str = "DYNAMODB_JSON"
    table_arn: str = ""
    export_time: datetime | None = None
    export_from_time: datetime | None = None  # Only an incremental export has these two.
    export_to_time: datetime | None = None


class _DataFile(Struct, rename="camel"):
    item_count: int
    md5_checksum: str
    data_file_s3_key: str


def item_from_change(text: bytes) -> bytes:
    change = parse_json(text)
    if type(change) is not dict or not change.get("Keys"):
        raise BadItem("it is not a line of an incremental export")
    if "NewImage" in change:
        return encoded(checked_item(change["NewImage"]))
    return DELETION + orjson.dumps(checked_item(change["Keys"]))[1:]


class ExportReader(ManyReader):
    is_one_export = True

    def __init__(self, name: str, summaries: list[str], typing: ColumnTyping, store: Store) -> None:
        self.name, self._store = name, store
        self._files: dict[str, tuple[_DataFile, bool]] = {}
        for path, summary in self._in_time_order(summaries):
            self._add(posixpath.dirname(path), summary)
        super().__init__(name, list(self._files), self._open_data, typing)
        self.can_check_apart = False

    def _error(self, cause: str, next_step: str) -> DynamopError:
        return DynamopError(f"Cannot read the export in {self.name}", cause, next_step)

    def _manifest(self, path: str, kind: type[T]) -> list[T]:
        with closing(Input(path, self._store)) as file:
            try:
                return msgspec.json.Decoder(kind).decode_lines(b"".join(file.chunks()))
            except msgspec.DecodeError as error:
                raise self._error(f"{file.name} is damaged ({error})", _DOWNLOAD_AGAIN) from None

    def _in_time_order(self, paths: list[str]) -> list[tuple[str, _Summary]]:
        exports = [(path, summary) for path in paths for summary in self._manifest(path, _Summary)]
        if len(exports) != len(paths):
            raise self._error(f"{SUMMARY} is damaged", _DOWNLOAD_AGAIN)
        exports.sort(key=lambda pair: pair[1].export_to_time.timestamp() if pair[1].export_to_time else 0)
        for (_, earlier), (_, later) in itertools.pairwise(exports):
            end, start = earlier.export_to_time or earlier.export_time, later.export_from_time
            if not (end and start and later.export_to_time) or earlier.table_arn != later.table_arn:
                raise self._error("it holds several full exports, or several tables'", "Name one's folder")
            if start > end:
                raise self._error(f"no export covers {end} to {start}", "Export that period too")
            if later.export_to_time < end:
                raise self._error("an incremental export is older than the full one", "Move it elsewhere")
        return exports

    def _add(self, folder: str, summary: _Summary) -> None:
        if summary.output_format != "DYNAMODB_JSON":
            raise self._error(f"its format is {summary.output_format}", "Export the table as DynamoDB JSON")
        files = self._manifest(posixpath.join(folder, FILE_LIST), _DataFile)
        if (listed := sum(file.item_count for file in files)) != summary.item_count:
            raise self._error(
                f"{FILE_LIST} lists {listed:,} of {summary.item_count:,} items", _DOWNLOAD_AGAIN
            )
        is_incremental = summary.export_from_time is not None
        self.has_deletes |= is_incremental
        for file in files:
            name = posixpath.basename(file.data_file_s3_key)
            # Incremental exports share one data folder, beside their own.
            places = [posixpath.join(parent, "data", name) for parent in (folder, posixpath.dirname(folder))]
            if not (path := next(filter(self._store.is_file, places), None)):
                raise self._error(f"data/{name} is missing", _DOWNLOAD_AGAIN)
            self._files[path] = file, is_incremental

    def _open_data(self, path: str) -> Reader:
        reader = JsonReader(Input(path, self._store), ReadOptions("dynamodb"), None)
        if self._files[path][1]:
            reader.convert = item_from_change
        return reader

    def check(self) -> None:
        for path, (listed, _) in self._files.items():
            with closing(Input(path, self._store)) as file:
                digest = hashlib.file_digest(file.rewound(), lambda: hashlib.md5(usedforsecurity=False))
            if base64.b64encode(digest.digest()).decode() != listed.md5_checksum:
                raise self._error(f"data/{file.name} does not match its checksum", _DOWNLOAD_AGAIN)
        self.count = sum(listed.item_count for listed, _ in self._files.values())
