"""What can be told of a job without its tables and files, so that none is saved that could never run."""

from dynamop.engine.commands.update_ import check_has_steps
from dynamop.engine.planning.changing import check_all_is_meant
from dynamop.engine.planning.inputs import check_one_way_to_select
from dynamop.engine.planning.plan import check_common_flags
from dynamop.engine.planning.steps import stages_of
from dynamop.engine.specs.kinds import MoveSpec, ReviewedSpec, Spec, UpdateSpec
from dynamop.engine.steps.edits import edit_all
from dynamop.engine.steps.scripts.hosts import language
from dynamop.model.filters.parser import parse_filter


def check_could_run(spec: Spec) -> None:
    check_common_flags(spec)
    for end in (spec, *getattr(spec, "sources", ())):
        if (selection := getattr(end, "selection", None)) and selection.filter:
            parse_filter(selection.filter, selection.values)
    if isinstance(spec, ReviewedSpec | MoveSpec):
        keys = spec.input if isinstance(spec, ReviewedSpec) else None
        check_one_way_to_select(spec.selection, input=keys, item_key=spec.item_key)
        check_all_is_meant(spec, bool(keys or spec.item_key))
    steps = getattr(spec, "steps", ())
    if isinstance(spec, UpdateSpec):
        check_has_steps(spec, bool(steps))
    stages_of(steps, None, as_tests=False)
    edit_all(tuple(step for step in steps if not language(step)), "", None, [])
