"""A spec as the flags that would make it."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, structs

from dynamop.engine.specs import PATH_FIELDS, Spec, StepSpec
from dynamop.model.errors import UsageError

_SHORT = {"table": "-t", "input": "-i", "output": "-o", "transform": "-x"}
_POSITIONAL = ("job", "a", "b")
_NOT_FLAGS = ("values",)
_SALT = '"$DYNAMOP_SALT"'  # Stands for the secret. Unset, it is an error and not another salt.


def _fields(data: Struct) -> Iterator[tuple[str, Any]]:
    """Each value that differs from its default, under its flag's name."""
    if isinstance(data, StepSpec):
        yield data.name, data.argument
        return
    for field in structs.fields(data):
        value = getattr(data, field.name)
        if isinstance(value, Struct):
            yield from _fields(value)
        elif value != field.default and field.name not in _NOT_FLAGS:
            for one in value if isinstance(value, tuple) else (value,):
                yield from _fields(one) if isinstance(one, Struct) else [(field.name.rstrip("_"), one)]


def check_no_empty_values(data: Struct) -> None:
    for name, value in _fields(data):
        if value == "":
            raise UsageError(
                f"Cannot use --{name.replace('_', '-')}",
                "its value is empty, as from an unset shell variable",
                "Give a value, or leave the flag out",
            )


def short_path(path: str) -> str:
    """Relative to the current folder, if it is inside it."""
    return path.removeprefix(os.path.join(os.getcwd(), ""))


def arguments(data: Struct) -> list[str]:
    words = []
    for name, value in _fields(data):
        flag = "--" + name.replace("_", "-")
        text = short_path(value) if name in PATH_FIELDS else _SALT if name == "salt" else str(value)
        if name in _POSITIONAL:
            words.append(text)
        elif value is True:
            words.append(flag)
        elif text.startswith("-") and text != "-":
            words.append(f"{flag}={text}")
        else:
            words += [_SHORT.get(name, flag), text]
    return words


def shell_word(word: str) -> str:
    """Quoted for a POSIX shell, in the way that is easiest to read."""
    if word == _SALT:
        return word
    if "'" in word and not any(special in word for special in '"$`\\!'):
        return f'"{word}"'
    return shlex.quote(word)


def command_line(spec: Spec) -> str:
    return " ".join(map(shell_word, ["dynamop", spec.command, *arguments(spec)]))
