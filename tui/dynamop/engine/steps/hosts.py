"""Users' scripts, run in processes of their own so that nothing they print or break reaches the job.

Each message is a frame of `engine.worker`. The first holds the steps, and is answered with `{}` or an
error. Each later one is a line of indexes and a line for each item, and is answered likewise with a
`_Reply` and the items made.
"""

import asyncio
import contextlib
import os
import queue
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import orjson

from dynamop.engine.specs import StepSpec
from dynamop.engine.steps.paths import bad_step
from dynamop.engine.steps.stage import Fault, Made, Stage
from dynamop.engine.worker import receive, send
from dynamop.engine.workers import Workers, core_count
from dynamop.model.errors import BadItem, DynamopError, os_errors
from dynamop.model.values import checked_item

_LANGUAGES = {".py": "python"} | dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"), "node")
_BYTES_FOR_ANOTHER_HOST = 8_000_000
_TYPESCRIPT_SINCE = (22, 6)


class _Loaded(msgspec.Struct):
    step: int = 0
    error: str | None = None
    is_stateless: bool = False


class _Reply(msgspec.Struct):
    odd: dict[int, int | Fault]
    unchecked: list[int] = []  # The items given whose results hold something that DynamoDB may refuse.


def language(step: StepSpec) -> str | None:
    """None for a built-in step."""
    if step.name != "transform":
        return {"script": "node", "python": "python", "compute": "python"}.get(step.name)
    if Path(step.argument).suffix not in _LANGUAGES:
        raise bad_step(
            step, "it is not a .js, .ts or .py file", "For code on the command line, use -s or --python"
        )
    if not os.path.isfile(step.argument):
        raise bad_step(step, "there is no such file", "Check the path")
    return _LANGUAGES[Path(step.argument).suffix]


def _node(steps: tuple[StepSpec, ...]) -> list[str]:
    node = shutil.which("node")
    if not node:
        raise DynamopError(
            "Cannot run JavaScript", "there is no node on the PATH", "Install Node.js, or use --python"
        )
    command = [node, "--no-warnings", "--max-semi-space-size=16"]
    if typed := [step for step in steps if step.name == "transform" and step.argument.endswith("ts")]:
        version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout.strip()
        if (
            tuple(int(part) for part in version.lstrip("v").split(".")[:2] if part.isdigit())
            < _TYPESCRIPT_SINCE
        ):
            cause = f"TypeScript needs Node.js 22.6 or later, and this is {version}"
            raise bad_step(typed[0], cause, "Upgrade Node.js, or compile the file to .js")
        command.append("--experimental-strip-types")
    return [*command, str(Path(__file__).with_name("node_host.mjs"))]


class _Host:
    def __init__(self, command: list[str], is_quiet: bool) -> None:
        ours, theirs = socket.socketpair()
        printed = subprocess.DEVNULL if is_quiet else 2
        with ours, theirs, os_errors(f"Cannot start {command[0]}"):
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 21)
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                start_new_session=True,  # Ctrl-C is for the job, which ends its pages in flight.
            )
            self._channel: Any = ours.makefile("rwb")

    def ask(self, message: bytes) -> bytes:
        with contextlib.suppress(OSError, ValueError):
            send(self._channel, message)
            if reply := receive(self._channel):
                return reply
        cause = f"its process ended with the code {self.process.wait()}"
        raise DynamopError("The script stopped", cause, "Have it return or throw, rather than exit or hang")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._channel.close()


class ScriptStage(Stage):
    """One process sees every item in order, unless the code cannot tell the difference."""

    def __init__(self, steps: tuple[StepSpec, ...], as_tests: bool, is_quiet: bool) -> None:
        self._steps, self._as_tests, self._is_quiet = steps, as_tests, is_quiet
        self._hosts: list[_Host] = []
        self._idle: queue.SimpleQueue[_Host] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(1)
        self._bytes, self._is_closed = 0, False

    async def start(self) -> None:
        if await asyncio.get_running_loop().run_in_executor(self._threads, self._add_host):
            self._threads.shutdown()
            self._threads = ThreadPoolExecutor(min(core_count(), 4))

    def _add_host(self) -> bool:
        python = [sys.executable, "-u", "-P", "-m", "dynamop.engine.steps.python_host"]
        host = _Host(_node(self._steps) if language(self._steps[0]) == "node" else python, self._is_quiet)
        self._hosts.append(host)
        if self._is_closed:
            host.close()
        reply = host.ask(msgspec.json.encode({"steps": self._steps, "as_tests": self._as_tests}))
        loaded = msgspec.json.decode(reply, type=_Loaded)
        if loaded.error:
            raise bad_step(self._steps[loaded.step], loaded.error, "Correct it; see docs/steps.md")
        self._idle.put(host)
        return loaded.is_stateless

    def _run(self, items: list[bytes], indexes: list[int]) -> Made:
        message = b"\n".join([orjson.dumps(indexes), *items])
        self._bytes += len(message)
        if self._idle.empty() and self._bytes > _BYTES_FOR_ANOTHER_HOST:
            self._add_host()
        host = self._idle.get()
        try:
            head, *made = host.ask(message).split(b"\n")
        finally:
            self._idle.put(host)
        reply = msgspec.json.decode(head, type=_Reply)
        return _checked(made, reply, len(items)) if reply.unchecked else Made(made, reply.odd)

    async def run(self, items: list[bytes], indexes: list[int], salt: str, workers: Workers) -> Made:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, items, indexes)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for host in self._hosts:
            host.close()


def _checked(items: list[bytes], reply: _Reply, given: int) -> Made:
    made, unchecked, remaining = Made([], reply.odd), set(reply.unchecked), iter(items)
    for at in range(given):
        count = reply.odd.get(at, 1)
        results = [next(remaining) for _ in range(count if isinstance(count, int) else 0)]
        try:
            if at in unchecked:
                results = [orjson.dumps(checked_item(orjson.loads(result))) for result in results]
            made.items.extend(results)
        except (BadItem, orjson.JSONDecodeError) as error:
            detail = str(error) if isinstance(error, BadItem) else "it holds text that is not valid Unicode"
            made.odd[at] = Fault("the script's result is not an item", detail)
    return made
