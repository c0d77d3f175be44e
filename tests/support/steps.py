"""Steps run over a few records, in the test's own process."""

from dynamop.engine.pipeline.rejects import read_rejects
from dynamop.engine.specs.kinds import StepSpec, TransformSpec
from dynamop.engine.specs.steps import parse_steps
from tests.support import jobs


def steps_of(steps):
    """A line of flags, or (name, argument) pairs."""
    return parse_steps(steps) if isinstance(steps, str) else tuple(StepSpec(*step) for step in steps)


def transformed(records, steps, kind=TransformSpec, **fields):
    """The records that come out, and the causes of those rejected."""
    spec = kind(
        input=jobs.write_lines("in.jsonl", records), output="out.jsonl", steps=steps_of(steps), **fields
    )
    job = jobs.run(spec)
    return jobs.read_lines("out.jsonl"), causes(job)


def causes(job):
    return [reject.cause for reject in read_rejects(job.folder.rejects_path)]
