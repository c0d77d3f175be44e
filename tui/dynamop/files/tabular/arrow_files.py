"""Whole Parquet and Arrow files on the local disk, as Arrow batches."""

import contextlib
import os
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

from dynamop.model.errors import DynamopError, import_extra

TYPE_KEY = b"dynamop.type"  # In a field's metadata, where its Arrow type does not tell.


def load_arrow() -> Any:
    # Arrow's own allocator cannot reuse what the rest of a job has freed, and keeps much in reserve.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    return import_extra("pyarrow", "parquet")


def open_arrow(file: BufferedReader) -> tuple[Any, Iterator[Any]]:
    """The schema and the batches of an Arrow file or stream."""
    if file.peek(6).startswith(b"ARROW1"):
        whole = load_arrow().ipc.open_file(file)
        return whole.schema, map(whole.get_batch, range(whole.num_record_batches))
    stream = load_arrow().ipc.open_stream(file)
    return stream.schema, iter(stream)


def is_parquet(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) == b"PAR1"


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Iterator[Any]]]:
    pa = load_arrow()
    try:
        with open(path, "rb") as file:
            if is_parquet(path):
                whole = import_extra("pyarrow.parquet", "parquet").ParquetFile(file, pre_buffer=False)
                yield whole.schema_arrow, whole.iter_batches()
            else:
                yield open_arrow(file)
    except pa.ArrowException as error:
        raise DynamopError(f"Cannot convert {path}", str(error)[:200], "Check that it is whole") from error


def count_rows(path: str) -> int:
    if is_parquet(path):
        load_arrow()
        with open(path, "rb") as file:
            return int(import_extra("pyarrow.parquet", "parquet").read_metadata(file).num_rows)
    with _opened(path) as (_, batches):
        return sum(map(len, batches))


def convert(source: str, target: str, to_parquet: bool) -> None:
    make = (
        import_extra("pyarrow.parquet", "parquet").ParquetWriter if to_parquet else load_arrow().ipc.new_file
    )
    with _opened(source) as (schema, batches), open(target, "wb") as file, make(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
