"""Secrets: kept in the keychain or the environment, and taken out of whatever is stored or shown."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import orjson
from msgspec.structs import replace

from dynamop.engine.specs import PipeSpec, Spec
from dynamop.model.errors import DynamopError, UsageError, import_extra
from dynamop.model.text import did_you_mean

S = TypeVar("S", bound=Spec)
KEYRING = "keyring://"
_SERVICE, _INDEX = "dynamop", "(names)"  # A keychain cannot be listed, so one entry holds the names.
_is_name = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII).fullmatch
_REFERENCE = re.compile(r"\$\{\{?env:(?://)?(\w+)\}(?:(?<=\w\})\})?|keyring://([\w.-]+)")
QUOTED = r"""  "(?:[^"]|"")*" | '(?:[^']|'')*' | \{(?:[^}]|\}\})*\}  """
_KEY = r"(?<!/)(?:password|passwd|pwd|token|secret|odbc_connect)"
_IN_URL = (r"://[^:/\s]*:(.+)@", rf"[?&]\w*{_KEY}=([^&]+)")
_IN_PAIRS = (rf"{_KEY}\s*=\s*({QUOTED}|[^;]+)",)
_IN_WORDS = (rf"{_KEY}\s*=\s*({QUOTED}|\S+)",)
_BEFORE_HOST = r"^(?:ora|oracle|pg|mssql):[^/=:]+[/:](?!//)(.+)@"
_IN_SQL = (
    r"://[^:/\s]*:([^\s']+)@",
    rf"(?:{_KEY}|access_key|connection_string)\s*=?\s*'((?:[^']|'')+)'",
    rf"{_KEY}=([^\s';]+)",
)


def _keychain(act: Callable[[Any], Any]) -> Any:
    keyring = import_extra("keyring", "secrets")
    try:
        return act(keyring)
    except Exception as error:  # Each backend has errors of its own, whose text may hold the secret.
        is_absent = isinstance(error, keyring.errors.NoKeyringError)
        cause = "this host has none" if is_absent else f"it is locked or refused ({type(error).__name__})"
        next_step = "Put the secret in an environment variable, and write '${env:NAME}' in its place"
        raise DynamopError("Cannot use the keychain", cause, next_step) from None


def secret_names() -> list[str]:
    return list(orjson.loads(_keychain(lambda keyring: keyring.get_password(_SERVICE, _INDEX)) or "[]"))


def _save_names(names: set[str]) -> None:
    _keychain(lambda keyring: keyring.set_password(_SERVICE, _INDEX, orjson.dumps(sorted(names)).decode()))


def check_secret_name(name: str) -> None:
    if not _is_name(name):  # Not repeated, as it may be the secret itself.
        raise UsageError("Cannot use that name", "it is not a plain word", "Use letters, digits, _ - and .")


def set_secret(name: str, value: str) -> None:
    check_secret_name(name)
    if not value:
        raise UsageError(f"Cannot store {name}", "its value is empty", "Give a connection string or password")
    _keychain(lambda keyring: keyring.set_password(_SERVICE, name, value))
    _save_names({*secret_names(), name})


def get_secret(name: str) -> str:
    check_secret_name(name)
    if not (value := _keychain(lambda keyring: keyring.get_password(_SERVICE, name))):
        next_step = did_you_mean(name, secret_names(), f"Store it with: dynamop secret set {name}")
        raise DynamopError(f"Cannot find the secret {name}", "the keychain does not have it", next_step)
    return str(value)


def delete_secret(name: str) -> None:
    get_secret(name)
    _keychain(lambda keyring: keyring.delete_password(_SERVICE, name))
    _save_names(set(secret_names()) - {name})


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))


def expanded(text: str, found: list[str] | None = None) -> str:
    """With each ${env:NAME} and keyring://NAME replaced by its value, which is also added to `found`."""

    def value_of(match: re.Match[str]) -> str:
        if not (value := os.environ.get(match[1]) if match[1] else get_secret(match[2])):
            raise UsageError(f"Cannot use ${{env:{match[1]}}}", "it is unset or empty", f"Export {match[1]}")
        if found is not None:
            found.append(value)
        return value

    return _REFERENCE.sub(value_of, text)


def replace_passwords(text: str, stand_in: Callable[[str], str], is_sql: bool = False) -> str:
    """`stand_in` is given each password of a connection string, be it typed out or a reference."""
    # A reference's own colon and slashes must not be taken for a URL's.
    masked = _REFERENCE.sub(lambda match: "x" * len(match[0]), text)
    is_url = re.match(r"(?:\w+:)?[\w+]+://", masked)
    patterns = _IN_SQL if is_sql else _IN_URL if is_url else _IN_PAIRS if ";" in masked else _IN_WORDS
    spans = [
        match.span(1)
        for it in (*patterns, _BEFORE_HOST)
        for match in re.finditer(it, masked, re.I | re.X | re.S)
    ]
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], stand_in(text[start:end])]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def hidden(text: str) -> str:
    return replace_passwords(text, lambda _: "***")


def without_passwords(spec: S) -> tuple[S, list[str]]:
    """The spec as it may be stored, and the environment variables that now stand for its passwords."""
    if not isinstance(spec, PipeSpec):
        return spec, []
    names: list[str] = []
    unused = (f"DYNAMOP_PASSWORD{f'_{n}' if n > 1 else ''}" for n in itertools.count(1))

    def stand_in(password: str) -> str:
        if is_reference(password.strip().strip("'\"")):
            return password
        names.append(next(name for name in unused if f"{name}}}" not in repr(spec)))
        return f"${{env:{names[-1]}}}"

    sources = tuple(replace(end, input=replace_passwords(end.input, stand_in)) for end in spec.sources)
    sinks = tuple(replace(end, output=replace_passwords(end.output, stand_in)) for end in spec.sinks)
    duck_init = tuple(replace_passwords(sql, stand_in, is_sql=True) for sql in spec.duck_init)
    return replace(spec, sources=sources, sinks=sinks, duck_init=duck_init), names


@contextlib.contextmanager
def driver_errors(problem: str, next_step: str, secrets: list[str]) -> Iterator[None]:
    """A database's own message, without secrets, and without the exception that may quote them."""
    try:
        yield
    except DynamopError:
        raise
    except Exception as error:
        cause = str(getattr(error, "orig", None) or error) or type(error).__name__
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            cause = cause.replace(secret, "***")
        # Later paragraphs quote the statement, and a DETAIL or CONTEXT line quotes a row.
        cause = " ".join(re.split(r"\n\s*\n|\n(?:LINE|DETAIL|CONTEXT)", cause)[0].split())
        raise DynamopError(problem, cause[:400].rstrip("!?"), next_step) from None
