"""What can be told of a job without its tables and files, so that none is saved that could never run."""

from dynamop.engine.commands.update import check_has_steps
from dynamop.engine.planning.changing import check_selection
from dynamop.engine.specs.command_line import check_common_flags
from dynamop.engine.specs.kinds import MoveSpec, ReviewedSpec, Spec, UpdateSpec
from dynamop.engine.steps.edits import edit_all
from dynamop.engine.steps.scripts.hosts import language
from dynamop.engine.steps.stages import stages_of
from dynamop.model.filters.parser import parse_filter


def check_could_run(spec: Spec) -> None:
    check_common_flags(spec)
    for end in (spec, *getattr(spec, "sources", ())):
        if (selection := getattr(end, "selection", None)) and selection.filter:
            parse_filter(selection.filter, selection.values)
    if isinstance(spec, ReviewedSpec | MoveSpec):
        check_selection(spec)
    steps = getattr(spec, "steps", ())
    if isinstance(spec, UpdateSpec):
        check_has_steps(spec, bool(steps))
    stages_of(steps, None, as_tests=False)
    edit_all(tuple(step for step in steps if not language(step)), "", None, [])
