"""Where a path leads, and whether an output would be one of the inputs."""

import contextlib
import fnmatch
import glob
import os
from pathlib import Path

from dynamop.files.io.stores import is_stream


def full_path(path: str, folder: str) -> str:
    return path if path == "-" or "://" in path else os.path.join(folder, os.path.expanduser(path))


def is_same_file(source: str, output: str) -> bool:
    with contextlib.suppress(OSError):
        return not is_stream(output) and os.path.samestat(
            os.stat(0 if source == "-" else source), os.stat(output)
        )
    return False


def is_among_inputs(source: str, output: str) -> bool:
    if "://" in source or "://" in output:
        return (
            output == source
            or output.startswith(source.rstrip("/") + "/")
            or fnmatch.fnmatchcase(output, source)
        )
    if os.path.isdir(source):
        return os.path.exists(output) and Path(output).resolve().is_relative_to(Path(source).resolve())
    return not os.path.exists(source) and any(
        is_same_file(path, output) for path in glob.iglob(source, recursive=True)
    )
