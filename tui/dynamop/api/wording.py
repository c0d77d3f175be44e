"""Messages in a Python caller's words: all=True, not --all."""

import contextlib
from collections.abc import Iterator

from dynamop.engine.specs.command_line import respelt
from dynamop.engine.specs.flags import FLAGS
from dynamop.model.errors import DynamopError


def _argument(name: str, value: str) -> str | None:
    """A step keeps its flag, as that is how `steps` is written."""
    if not ((flag := FLAGS.get(name)) and flag.in_python):
        return None
    return f"{name}=True {value}".rstrip() if flag.is_switch else f"{name}={repr(value) if value else ''}"


def in_python_words(message: str) -> str:
    return respelt(message, _argument)


@contextlib.contextmanager
def python_errors() -> Iterator[None]:
    try:
        yield
    except DynamopError as error:
        error.reword(in_python_words)
        raise
