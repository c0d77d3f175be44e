"""Putting a finished draft in an output's place, at one stroke."""

import itertools
import os
import shutil
import zlib
from contextlib import suppress

from dynamop.files.output import TAIL_BYTES, OutputMark
from dynamop.files.stores import Store, is_s3


def _mark(store: Store, path: str, kept: tuple[str, ...]) -> OutputMark:
    file, size, _ = store.open(path)
    with file:
        file.seek(max(0, (size or 0) - TAIL_BYTES))
        return OutputMark(path, size or 0, zlib.crc32(file.read()), kept)


def new_draft(path: str, scratch: str) -> str:
    """An empty file, beside a local output so that it can be renamed, and no less private than that is."""
    folder, name = os.path.split(path)
    draft = scratch if is_s3(path) else os.path.join(folder, f".{name[:200]}.draft")
    with suppress(FileNotFoundError):
        os.unlink(draft)
    open(draft, "xb").close()
    if os.path.exists(path):
        shutil.copymode(path, draft)
    return draft


def publish(store: Store, draft: str, earlier: OutputMark, complete: bool, extends: bool) -> OutputMark:
    """What is there is kept until the output is complete, unless the draft `extends` it or it is partial.

    `earlier` is how an unfinished job left the path.
    """
    path, kept = earlier.path, earlier.kept
    if not (complete or extends) and store.is_file(path) and _mark(store, path, kept) != earlier:
        names = (f"{path}.previous{f'.{n}' if n > 1 else ''}" for n in itertools.count(1))
        kept += (next(name for name in names if not store.is_file(name)),)
        store.keep(path, kept[-1])
    size = os.path.getsize(draft)
    with open(draft, "rb") as file:  # A profile may be allowed to write to S3 but not to read.
        checksum = zlib.crc32(os.pread(file.fileno(), TAIL_BYTES, max(0, size - TAIL_BYTES)))
    store.put(draft, path)
    for name in kept if complete else ():
        store.remove(name)
    return OutputMark(path, size, checksum, () if complete else kept)
