"""Transform: a file, through steps, to a file."""

import os

from dynamop.engine.planning.inputs import read_file
from dynamop.engine.planning.outputs import write_file
from dynamop.engine.planning.plan import Plan
from dynamop.engine.planning.steps import add_steps
from dynamop.engine.sinks.file.in_place import InPlaceSink, draft_of
from dynamop.engine.specs.command_line import short_path
from dynamop.engine.specs.kinds import TransformSpec
from dynamop.files.io.paths import is_among_inputs, is_same_file
from dynamop.model.errors import UsageError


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
