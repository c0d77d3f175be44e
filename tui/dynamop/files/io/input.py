"""Where input comes from: a file or a pipe, perhaps gzipped, as bytes or as text."""

import codecs
import contextlib
import fcntl
import gzip
import itertools
import json
import os
import stat
import tempfile
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import BinaryIO

from dynamop.files.io.stores import CHUNK_BYTES, DISK, STANDARD_STREAM, Store
from dynamop.model.errors import DynamopError, UsageError, os_errors


def stdin_has_data() -> bool:
    """Whether stdin is a pipe or a file, rather than a terminal, /dev/null or nothing."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or stat.S_ISSOCK(mode)


def widen_pipe(descriptor: int) -> None:
    """On Linux, let a pipe hold a whole page, so that its two ends seldom wait for each other."""
    with contextlib.suppress(OSError, AttributeError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)


class Input:
    def __init__(self, path: str, store: Store = DISK) -> None:
        from_stdin = path == STANDARD_STREAM
        self.name = "stdin" if from_stdin else os.path.basename(path)
        self._problem = f"Cannot read {'stdin' if from_stdin else path}"
        with os_errors(self._problem):
            self._file, self.size, self.identity = store.open(path)
        self.is_pipe = self.size is None
        if self.is_pipe:
            widen_pipe(self._file.fileno())
        self._start = 0 if self.is_pipe else self._file.tell()

    @property
    def fraction(self) -> float:
        return self._file.tell() / self.size if self.size else 0

    def error(self, cause: str, next_step: str) -> DynamopError:
        return DynamopError(self._problem, cause, next_step)

    def close(self) -> None:
        if not self.is_pipe:  # Closing would wait for a thread that is blocked reading it.
            self._file.close()

    def rewound(self) -> BufferedReader:
        """The file at its start. A pipe is first read to its end, into a temporary file."""
        with os_errors(self._problem):
            if self.is_pipe:
                copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                for chunk in iter(lambda: self._file.read(CHUNK_BYTES), b""):
                    while chunk:
                        chunk = chunk[copy.write(chunk) :]
                self._file, self.size, self.is_pipe = BufferedReader(copy, CHUNK_BYTES), copy.tell(), False
            self._file.seek(self._start)
        return self._file

    def head(self) -> bytes:
        """The first bytes of a file that can be read again."""
        return next(self.chunks(), b"")

    def chunks(self) -> Iterator[bytes]:
        """From the start, as they become available."""
        with os_errors(self._problem):
            if not self.is_pipe:
                self._file.seek(self._start)
            zipped = self._file.peek(2).startswith(b"\x1f\x8b")
            stream: BinaryIO = gzip.GzipFile(fileobj=self._file) if zipped else self._file  # type: ignore[assignment]
            read = stream.read1 if self.is_pipe and not zipped else stream.read  # type: ignore[attr-defined]
            try:
                yield from iter(lambda: read(CHUNK_BYTES), b"")
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                cause = "its gzip data is cut off or damaged"
                raise DynamopError(self._problem, cause, "Copy or download it again") from error

    def utf8(self, encoding: str | None) -> Iterator[bytes]:
        """The text as UTF-8, for a parser that takes bytes and checks them itself."""
        chunks, encoding = self._with_encoding(encoding)
        return chunks if encoding == "utf-8" else map(str.encode, self._decoded(chunks, encoding))

    def _with_encoding(self, encoding: str | None) -> tuple[Iterator[bytes], str]:
        chunks = self.chunks()
        first = next(chunks, b"")
        while len(first) < 4 and (more := next(chunks, b"")):  # A pipe may give a byte at a time.
            first += more
        encoding = encoding or json.detect_encoding(first).removesuffix("-sig")
        return itertools.chain([first.removeprefix(codecs.BOM_UTF8)], chunks), encoding

    def _decoded(self, chunks: Iterator[bytes], encoding: str) -> Iterator[str]:
        try:
            "".encode(encoding)
        except LookupError:
            raise UsageError(self._problem, f"{encoding} is not an encoding", "Try cp1252") from None
        line = 1

        def counted() -> Iterator[bytes]:
            nonlocal line
            for chunk in chunks:
                yield chunk
                line += len(chunk) - len(chunk.replace(b"\n", b""))  # Several times faster than count.

        try:
            for number, text in enumerate(codecs.iterdecode(counted(), encoding)):
                yield text if number else text.removeprefix("\ufeff")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise DynamopError(
                self._problem,
                f"line {line:,} is not {encoding.upper()} text",
                "Name the file's encoding, for instance with --encoding cp1252",
            ) from None

    def check_text(self, encoding: str | None) -> None:
        """Read a file through, so that a wrong encoding or a cut gzip stops a job before it begins."""
        if not self.is_pipe:
            for _ in self._decoded(*self._with_encoding(encoding)):
                pass
