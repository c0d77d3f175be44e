"""Transform: a file, through steps, to a file."""

import contextlib
import os

from dynamop.engine.command_line import short_path
from dynamop.engine.inputs import read_file
from dynamop.engine.outputs import write_file
from dynamop.engine.plan import Plan
from dynamop.engine.sinks.in_place import InPlaceSink, draft_of
from dynamop.engine.specs import TransformSpec
from dynamop.engine.steps.setup import add_steps
from dynamop.files.stores import is_stream
from dynamop.model.errors import UsageError


def is_same_file(source: str, output: str) -> bool:
    with contextlib.suppress(OSError):
        return not is_stream(output) and os.path.samestat(
            os.stat(0 if source == "-" else source), os.stat(output)
        )
    return False


async def prepare(plan: Plan, spec: TransformSpec) -> None:
    if "://" in spec.input and spec.input == spec.output:
        raise UsageError(
            f"Will not replace {spec.input}", "a stopped job would leave it partial", "Write another object"
        )
    reader = await read_file(plan, spec.input, spec.reading, None)
    if plan.has_steps:
        await add_steps(plan)
    if is_same_file(spec.input, spec.output):
        write_file(plan, draft_of(spec.output), spec.writing)
        plan.pipeline.sinks[-1] = InPlaceSink(plan.pipeline.sinks[-1], spec.output)
        plan.facts[-1] = ("Writes", f"{short_path(spec.output)}, which is replaced only once all is done")
        output = os.path.basename(spec.output)
    else:
        output = write_file(plan, spec.output, spec.writing)
    plan.title = f"{spec.command} {reader.name} → {output}"
