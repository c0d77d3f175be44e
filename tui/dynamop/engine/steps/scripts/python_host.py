"""The process that runs users' Python. `hosts.py` describes its messages."""

import ast
import decimal
import os
import socket
import sys
from typing import Any

import msgspec

from dynamop.engine.pipeline.process import tune_for_bulk_work
from dynamop.engine.pipeline.worker import receive, send
from dynamop.engine.specs.kinds import StepSpec
from dynamop.engine.steps.paths import path_and_text
from dynamop.engine.steps.scripts.python_analysis import is_stateless
from dynamop.engine.steps.scripts.python_code import inline_tree, load
from dynamop.engine.steps.stage import StepFailed, each_item
from dynamop.model.python_values import DYNAMODB_PRECISION


class _Setup(msgspec.Struct):
    steps: list[StepSpec]
    as_tests: bool


def _is_stateless(step: StepSpec, as_test: bool) -> bool:
    if step.name == "compute":
        return is_stateless(ast.parse(path_and_text(step)[1].strip()))
    return step.name == "python" and is_stateless(inline_tree(step.argument, as_test))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()[:500]


def _serve(channel: Any) -> None:
    setup = msgspec.json.decode(receive(channel), type=_Setup)
    steps = []
    for number, step in enumerate(setup.steps):
        try:
            steps.append(load(step, setup.as_tests))
        except StepFailed as failure:
            return send(
                channel, msgspec.json.encode({"step": number, "error": _printable(": ".join(failure.fault))})
            )
    stateless = all(_is_stateless(step, setup.as_tests) for step in setup.steps)
    send(channel, msgspec.json.encode({"is_stateless": stateless}))
    while message := receive(channel):
        indexes, *items = message.split(b"\n")
        made = each_item(steps, items, msgspec.json.decode(indexes))
        odd = {
            at: outcome if isinstance(outcome, int) else list(map(_printable, outcome))
            for at, outcome in made.odd.items()
        }
        send(channel, b"\n".join([msgspec.json.encode({"odd": odd}), *made.items]))
    return None


if __name__ == "__main__":
    tune_for_bulk_work()
    decimal.setcontext(DYNAMODB_PRECISION)
    os.set_inheritable(int(sys.argv[1]), False)
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])).makefile("rwb"))
    except ConnectionError:
        os._exit(0)  # The job was killed.
