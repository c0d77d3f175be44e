"""Messages in a Python caller's words: all=True, not --all."""

import contextlib
from collections.abc import Iterator

from dynamop.engine.specs.command_line import respelt
from dynamop.model.errors import DynamopError

_SWITCHES = {"all", "create", "dry_run", "no_backup", "read_only", "consistent", "descending"}
_ARGUMENTS = {
    *("profile", "region", "endpoint_url", "pk", "sk", "index", "filter", "to", "key", "if_exists"),
    *("format", "salt", "limit", "rate", "cluster", "workers", "shared"),
}


def _argument(name: str, value: str) -> str | None:
    """A step keeps its flag, as that is how `steps` is written."""
    if name in _SWITCHES:
        return f"{name}=True {value}".rstrip()
    return f"{name}={repr(value) if value else ''}" if name in _ARGUMENTS else None


def in_python_words(message: str) -> str:
    return respelt(message, _argument)


@contextlib.contextmanager
def python_errors() -> Iterator[None]:
    try:
        yield
    except DynamopError as error:
        error.reword(in_python_words)
        raise
