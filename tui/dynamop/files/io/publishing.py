"""Putting a finished draft in an output's place, at one stroke."""

import os
import shutil
from contextlib import suppress

from dynamop.files.io.output import OutputState, previous_name, tail_checksum
from dynamop.files.io.stores import DISK, Store, is_s3


def _saved(store: Store, path: str, kept: tuple[str, ...]) -> OutputState:
    file, size, _ = store.open(path)
    with file:
        return OutputState(path, size or 0, tail_checksum(file, size or 0), kept)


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


def publish(store: Store, draft: str, earlier: OutputState, complete: bool, extends: bool) -> OutputState:
    """What is there is kept until the output is complete, unless the draft `extends` it or it is partial.

    `earlier` is how an unfinished job left the path.
    """
    path, kept = earlier.path, earlier.kept
    if not (complete or extends) and store.is_file(path) and _saved(store, path, kept) != earlier:
        kept += (previous_name(path, store.is_file),)
        store.keep(path, kept[-1])
    drafted = _saved(DISK, draft, ())  # A profile may be allowed to write to S3 but not to read.
    store.put(draft, path)
    for name in kept if complete else ():
        store.remove(name)
    return OutputState(path, drafted.size, drafted.tail_checksum, () if complete else kept)
