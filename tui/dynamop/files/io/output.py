"""Where output goes. A file that is being replaced is kept until its replacement is complete."""

import contextlib
import itertools
import os
import select
import stat
import zlib
from collections.abc import Callable
from typing import BinaryIO

from msgspec import Struct

from dynamop.files.io.durability import sync_to_disk
from dynamop.files.io.stores import STANDARD_STREAM, is_stream
from dynamop.model.errors import DynamopError, os_errors
from dynamop.model.text import visible_lines

TAIL_BYTES = 4096


class OutputState(Struct, frozen=True):
    """A point in an output file that a job can go on from."""

    path: str
    size: int
    tail_checksum: int
    kept: tuple[str, ...]  # Earlier files of this name, to remove once this one is complete.


def tail_checksum(file: BinaryIO, size: int) -> int:
    """Of the bytes just before `size`."""
    file.seek(max(0, size - TAIL_BYTES))
    return zlib.crc32(file.read(min(size, TAIL_BYTES)))


def previous_name(path: str, is_taken: Callable[[str], bool]) -> str:
    names = (f"{path}.previous{f'.{n}' if n > 1 else ''}" for n in itertools.count(1))
    return next(itertools.filterfalse(is_taken, names))


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:  # Another program that shares the pipe made it non-blocking.
            select.select([], [descriptor], [])


class Output:
    def __init__(self, path: str) -> None:
        self.is_stream = is_stream(path)
        self.path = path if self.is_stream else os.path.realpath(path)
        self.problem = f"Cannot write {'stdout' if path == STANDARD_STREAM else path}"
        self.size = 0
        self._kept: tuple[str, ...] = ()
        self._descriptor = -1

    def _open(self, flags: int, mode: int = 0o666) -> None:
        if self.path == STANDARD_STREAM:
            self._descriptor = os.dup(1)
        else:
            access = os.O_WRONLY if self.is_stream else os.O_RDWR
            self._descriptor = os.open(self.path, access | os.O_APPEND | flags, mode)
        self.size = 0 if self.is_stream else os.fstat(self._descriptor).st_size

    def replace(self, unfinished: OutputState | None) -> None:
        """Start afresh. `unfinished` is where an earlier job left this file incomplete, if one did."""
        with os_errors(self.problem):
            self._kept = unfinished.kept if unfinished else ()
            if self.is_stream or not os.path.exists(self.path):
                return self._open(os.O_CREAT)
            mode = stat.S_IMODE(os.stat(self.path).st_mode)
            if self._kept and unfinished and self._is_at(unfinished):
                os.unlink(self.path)
            else:
                self._kept += (previous_name(self.path, os.path.lexists),)
                os.rename(self.path, self._kept[-1])
            self._open(os.O_CREAT | os.O_EXCL, mode)  # A private file's replacement is private too.
            return os.fchmod(self._descriptor, mode)

    def append(self, unfinished: OutputState | None) -> None:
        with os_errors(self.problem):
            self._kept = unfinished.kept if unfinished else ()
            self._open(os.O_CREAT)

    def check_resumable(self, saved: OutputState) -> None:
        if saved.size and not self._is_at(saved):
            raise DynamopError(
                f"Cannot go on writing {self.path}",
                "it was moved or changed after the job stopped",
                "Put it back as it was, or run the job again",
            )

    def resume(self, saved: OutputState) -> None:
        self.check_resumable(saved)
        self.append(saved)
        self.cut(saved.size)

    def _is_at(self, saved: OutputState) -> bool:
        try:
            with open(self.path, "rb") as file:
                return tail_checksum(file, saved.size) == saved.tail_checksum
        except OSError:
            return False

    def tail(self) -> bytes:
        return os.pread(self._descriptor, min(TAIL_BYTES, self.size), max(0, self.size - TAIL_BYTES))

    def state(self) -> OutputState | None:
        return (
            None if self.is_stream else OutputState(self.path, self.size, zlib.crc32(self.tail()), self._kept)
        )

    def cut(self, size: int) -> None:
        if not self.is_stream:
            with os_errors(self.problem):
                os.ftruncate(self._descriptor, size)
            self.size = size

    def write(self, data: bytes) -> None:
        if self.is_stream and os.isatty(self._descriptor):  # JSON escapes ESC, but not its C1 twins.
            cells = data.decode(errors="replace").replace("\r\n", "\n").split("\t")
            data = "\t".join(map(visible_lines, cells)).encode()
        with os_errors(self.problem):
            write_all(self._descriptor, data)
        self.size += len(data)

    def check_reader(self) -> None:
        """A pipe whose reader has gone may hold items that nobody read."""
        waiting = select.poll()
        waiting.register(self._descriptor, select.POLLOUT)
        is_pipe = stat.S_ISFIFO(os.fstat(self._descriptor).st_mode)
        if is_pipe and any(event & (select.POLLERR | select.POLLHUP) for _, event in waiting.poll(0)):
            with os_errors(self.problem):
                raise BrokenPipeError

    def sync(self) -> None:
        if not self.is_stream and self._descriptor >= 0:
            with os_errors(self.problem):
                sync_to_disk(self._descriptor)

    def close(self, complete: bool) -> None:
        try:
            self.sync()
        finally:
            os.close(self._descriptor)
            self._descriptor = -1
        if complete:
            for path in self._kept:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
