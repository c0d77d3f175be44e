"""Where input comes from: a file or a pipe, perhaps gzipped, as bytes or as text."""

import codecs
import contextlib
import fcntl
import gzip
import itertools
import json
import os
import stat
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from dynamop.model.errors import DynamopError, UsageError, os_errors

STANDARD_STREAM = "-"
_CHUNK_BYTES = 1 << 19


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
    def __init__(self, path: str) -> None:
        from_stdin = path == STANDARD_STREAM
        self.name = "stdin" if from_stdin else os.path.basename(path)
        self._problem = f"Cannot read {'stdin' if from_stdin else path}"
        with os_errors(self._problem):
            self._file = open(0 if from_stdin else path, "rb", _CHUNK_BYTES, closefd=not from_stdin)  # noqa: SIM115
            status = os.fstat(self._file.fileno())
        self.is_pipe = not stat.S_ISREG(status.st_mode)
        widen_pipe(self._file.fileno())
        self._start = 0 if self.is_pipe else self._file.tell()
        self.size = None if self.is_pipe else status.st_size
        self.identity = None if self.is_pipe or from_stdin else f"{status.st_size}@{status.st_mtime_ns}"

    @property
    def fraction(self) -> float:
        return self._file.tell() / self.size if self.size else 0

    def close(self) -> None:
        if not self.is_pipe:  # Closing would wait for a thread that is blocked reading it.
            self._file.close()

    def chunks(self) -> Iterator[bytes]:
        """From the start, as they become available."""
        with os_errors(self._problem):
            if not self.is_pipe:
                self._file.seek(self._start)
            zipped = self._file.peek(2).startswith(b"\x1f\x8b")  # type: ignore[attr-defined]
            stream: BinaryIO = gzip.GzipFile(fileobj=self._file) if zipped else self._file  # type: ignore[assignment]
            read = stream.read1 if self.is_pipe and not zipped else stream.read  # type: ignore[attr-defined]
            try:
                yield from iter(lambda: read(_CHUNK_BYTES), b"")
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                cause = "its gzip data is cut off or damaged"
                raise DynamopError(self._problem, cause, "Copy or download it again") from error

    def text(self, encoding: str | None) -> Iterator[str]:
        """Line ends are left as they are. Raises at the first bytes that are not text."""
        return self._decoded(*self._with_encoding(encoding))

    def utf8(self, encoding: str | None) -> Iterator[bytes]:
        """The text as UTF-8, for a parser that takes bytes and checks them itself."""
        chunks, encoding = self._with_encoding(encoding)
        return chunks if encoding == "utf-8" else map(str.encode, self._decoded(chunks, encoding))

    def _with_encoding(self, encoding: str | None) -> tuple[Iterator[bytes], str]:
        chunks = self.chunks()
        first = next(chunks, b"")
        return itertools.chain([first], chunks), encoding or json.detect_encoding(first)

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
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise DynamopError(
                self._problem,
                f"line {line:,} is not {encoding.upper().removesuffix('-SIG')} text",
                "Name the file's encoding, for instance with --encoding cp1252",
            ) from None

    def check_text(self, encoding: str | None) -> None:
        """Read a file through, so that a wrong encoding or a cut gzip stops a job before it begins."""
        if not self.is_pipe:
            for _ in self.text(encoding):
                pass
