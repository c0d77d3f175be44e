"""Running a shell command for an item. The item reaches it only as variables."""

import contextlib
import os
import re
import shutil
import signal
import threading
from functools import lru_cache

import orjson

from dynamop.model.errors import BadItem
from dynamop.model.plain import plain_line, value_text

WHOLE_ITEM = "DYNAMOP_ITEM"
_LONGEST_VARIABLE = 120_000  # Linux refuses one over 128 KB.

# Names that steer the shell, the loader, or the programs that commands commonly run.
_RESERVED = re.compile(
    r"""
      (LD|DYLD|BASH|LC|AWS|DYNAMOP|DDBAT|GIT|SSH|SSL|OPENSSL|CURL|NODE|XDG|GLIBC|MALLOC|SUDO|DOCKER|GEM
        |BUNDLE|JAVA|JDK|PIP|UV|PHP|LUA|DOTNET|KRB5|TAR|MYSQL|GOOGLE|CLOUDSDK|AZURE|BOTO|(?i:npm_config))_\w*
    | (PYTHON|PERL|RUBY|PG[A-Z]|KUBE|TERMINFO|TERMCAP|HISTFILE|LESSOPEN|LESSCLOSE)\w*
    | (|CD|MAN|CLASS|GO|GCONV_|LOC|NLS|F|C|LIBRARY_|PKG_CONFIG_|MAIL|COMPILER_|C_INCLUDE_|CPLUS_INCLUDE_)PATH
    | \w*(_OPTS|_CA_BUNDLE|PAGER|ASKPASS|(?i:_proxy)) | (GREP|RES|ASAN)_OPTIONS
    | _\w* | PS[0-4] | ENV | IFS | HOME | SHELL | SHELLOPTS | BASH | BASHOPTS | BASHPID | PWD | OLDPWD
    | SHLVL | TMPDIR | TMP | TEMP | TZ | TZDIR | LANG | LANGUAGE | USER | LOGNAME | UID | EUID | PPID
    | EDITOR | VISUAL | BROWSER | DISPLAY | PROMPT_COMMAND | GLOBIGNORE | EXECIGNORE | POSIXLY_CORRECT
    | TMOUT | FUNCNEST | OPTIND | RANDOM | SRANDOM | SECONDS | LINENO | GROUPS | HOSTALIASES | LOCALDOMAIN
    | GNUPGHOME | ZDOTDIR | WGETRC | NETRC | PHPRC | SSLKEYLOGFILE | MAKEFLAGS | MAKEFILES | GOFLAGS
    | GOPROXY | CC | CXX | GZIP | TERM | LESS | auto_resume
    """,
    re.VERBOSE,
)


@lru_cache(10_000)
def variable_name(attribute: str) -> str | None:
    """`order-id` is `order_id`. None for a name that must not be set."""
    name = re.sub(r"\W", "_", attribute, flags=re.ASCII)
    is_field = re.fullmatch(r"_+[a-z][a-z0-9_]*", name) and not name.endswith("_proxy")  # Such as _id.
    return None if name[0].isdigit() or (_RESERVED.fullmatch(name) and not is_field) else name


class Command:
    def __init__(self, text: str, timeout: float | None) -> None:
        self.text, self._timeout = text, timeout
        self._shell = shutil.which("bash") or "/bin/sh"
        # Debian's bash reads ~/.bashrc when it seems to have been started by sshd.
        self._arguments = [self._shell, *["--norc"] * self._shell.endswith("bash"), "-c", text]
        self._environment = dict(os.environb)
        self.left_out: list[str] = []  # An entry each time that the command names an attribute in vain.
        self._mentioned = set(re.findall(r"\$\{?[#!]?(\w+)", text))

    def variables(self, item: bytes) -> dict[bytes, bytes]:
        """Raises BadItem if the command names one that no variable can hold."""
        texts = {WHOLE_ITEM: plain_line(item)}
        for attribute, value in orjson.loads(item).items():
            if (name := variable_name(attribute)) and (name == attribute or name not in texts):
                texts[name] = (
                    value["S"] if "S" in value else value.get("N") or value.get("B") or value_text(value)
                ).encode()
            elif not name and attribute in self._mentioned:
                self.left_out.append(attribute)
        unfit = {name for name, text in texts.items() if len(text) > _LONGEST_VARIABLE or 0 in text}
        for name in unfit & self._mentioned:
            raise BadItem(
                f"${name} would hold a NUL or over {_LONGEST_VARIABLE:,} bytes, which no variable can"
            )
        return {name.encode(): text for name, text in texts.items() if name not in unfit}

    def run(self, variables: dict[bytes, bytes], stdout: int, stderr: int) -> str | None:
        """Blocks. Returns how it failed, if it did."""
        try:
            process = os.posix_spawn(
                self._shell,
                self._arguments,
                self._environment | variables,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    *(
                        (os.POSIX_SPAWN_DUP2, own, its)
                        for own, its in ((stdout, 1), (stderr, 2))
                        if own != its
                    ),
                ],
                setsid=True,  # Ctrl-C lets it finish, and a timeout ends its children too.
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
            )
        except OSError as error:
            return f"the command could not be started: {error.strerror}"
        timed_out = threading.Event() if self._timeout else None
        timer = threading.Timer(self._timeout, _end, (process, timed_out)) if self._timeout else None
        if timer:
            timer.start()
        code = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        if timer:
            timer.cancel()
        if code and timed_out and timed_out.is_set():
            return f"the command timed out after {self._timeout:g} s"
        return (
            f"the command exited with {code}"
            if code > 0
            else f"signal {-code} ended the command"
            if code
            else None
        )


def _end(group: int, timed_out: threading.Event) -> None:
    timed_out.set()
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
