"""The dynamop command, run as a user runs it."""

import json
import subprocess
import sys
import time
from decimal import Decimal

COMMAND = [sys.executable, "-m", "dynamop"]


class Result:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def items(self):
        return [json.loads(line, parse_float=Decimal) for line in self.out.split("\n") if line]

    @property
    def cursor(self):
        return self.err.split("Resume cursor: ")[1].split("\n")[0]


def run(*arguments, stdin=None, code=0, **options):
    """Without a terminal. `code` is the exit code expected, or None for any."""
    feeding = (
        {"stdin": subprocess.DEVNULL}
        if stdin is None
        else {"input": stdin.encode() if isinstance(stdin, str) else stdin}
    )
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, start_new_session=True, **feeding, **options
    )
    result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
    assert code in (None, result.code), f"exit {result.code}\n{result.err}"
    assert "Traceback" not in result.err or "DEBUG" in options.get("env", {}), result.err
    return result


def start(*arguments, **options):
    defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], start_new_session=True, **defaults | options)


def finish(process):
    out, err = process.communicate(timeout=120)
    return Result(process.returncode, (out or b"").decode(), (err or b"").decode())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
