"""Transform: a file, through steps, to a file."""

import contextlib
import fnmatch
import glob
import os
from pathlib import Path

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


async def prepare(plan: Plan, spec: TransformSpec) -> None:
    problem, is_in_place = f"Will not write {short_path(spec.output)}", is_same_file(spec.input, spec.output)
    if is_among_inputs(spec.input, spec.output):
        raise UsageError(problem, "it is part of the input", "Write somewhere else")
    if is_in_place and spec.start_key:
        raise UsageError(
            problem, "it is the input, and would lose what is before the cursor", "Use dynamop resume"
        )
    if is_in_place and spec.reading.sheet:
        raise UsageError(problem, "it is the input, and would lose its other sheets", "Write somewhere else")
    reader = await read_file(plan, spec.input, spec.reading, None)
    if plan.has_steps:
        await add_steps(plan)
    if is_in_place:
        write_file(plan, draft_of(spec.output), spec.writing)
        plan.pipeline.sinks[-1] = InPlaceSink(plan.pipeline.sinks[-1], spec.output)
        plan.facts[-1] = ("Writes", f"{short_path(spec.output)}, which is replaced only once all is done")
        output = os.path.basename(spec.output)
    else:
        output = write_file(plan, spec.output, spec.writing)
    plan.title = f"{spec.command} {reader.name} → {output}"
