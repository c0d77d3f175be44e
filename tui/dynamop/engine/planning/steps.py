"""A spec's steps, added to its plan."""

import itertools
import os
import secrets
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dynamop.engine.planning.clock import fixed_now
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs.command_line import arguments, check_no_empty_values, shell_word
from dynamop.engine.specs.kinds import FilterSpec, SteppedSpec, StepSpec
from dynamop.engine.specs.steps import ANONYMISING, SALTED, STEPS
from dynamop.engine.steps.analysis import anonymises_any, earlier_name, revealed_paths
from dynamop.engine.steps.anonymise.disguise import UNIQUE, is_always_unique
from dynamop.engine.steps.anonymise.required_match import RequiredMatch
from dynamop.engine.steps.edits import EditStage, label, targets
from dynamop.engine.steps.paths import bad_step, path_and_text
from dynamop.engine.steps.scripts.hosts import ScriptStage, language
from dynamop.engine.steps.stage import CallerStage, Stage
from dynamop.engine.steps.transform import Transform
from dynamop.engine.storage.folder import write_atomically
from dynamop.model.errors import UsageError
from dynamop.model.text import shorten

if TYPE_CHECKING:
    from dynamop.engine.pipeline.run import Run


def stages_of(
    steps: tuple[StepSpec, ...], now: int | None, as_tests: bool, is_quiet: bool = False
) -> list[Stage]:
    for step in steps:
        if step.name not in STEPS:
            raise UsageError(
                f"Cannot use the step {step.name}", "there is none", f"Choose from {', '.join(STEPS)}"
            )
        if step.argument != step.argument.encode(errors="replace").decode():
            raise UsageError(
                f"Cannot use --{step.name}", "it is not valid UTF-8", "Check the terminal's encoding"
            )
        if step.name == "compute":
            path_and_text(step)
    return [
        ScriptStage(tuple(run), as_tests, is_quiet) if kind else EditStage(tuple(run), now)
        for kind, run in itertools.groupby(steps, language)
    ]


def _keeping_keys_unique(
    plan: Plan, steps: tuple[StepSpec, ...], keys: tuple[str, ...], to_table: bool
) -> tuple[StepSpec, ...]:
    kept = []
    for step in reversed(steps):
        for name in (name for name in keys if step.name in ANONYMISING and (name,) in targets(step)):
            if step.name == "fake" and not is_always_unique(kind := path_and_text(step)[1]):
                step = StepSpec("fake", step.argument.rstrip() + UNIQUE)
                plan.warnings.append(
                    f"{name} is a key, so its fakes are unique. Fake what joins to it as {kind}{UNIQUE}."
                )
            elif step.name in ("mask", "null") and to_table:
                raise bad_step(
                    step, f"{name} is a key, and items would replace each other", "Use --hash or --fake"
                )
            elif step.name == "mask":
                plan.warnings.append(
                    f"{name} is a key, and masks are not unique. To import this, use --hash or --fake."
                )
        keys = tuple(earlier_name(step, name) for name in keys)
        kept.append(step)
    return tuple(reversed(kept))


def _with_given_salt(spec: SteppedSpec) -> SteppedSpec:
    spec = replace(spec, salt=os.environ.get("DYNAMOP_SALT"))
    check_no_empty_values(spec)
    if spec.start_key and not spec.salt:
        cause = "a new random salt would give other fakes and hashes than the first run's"
        raise UsageError("Cannot use --start-key", cause, "Use dynamop resume, or give both runs one --salt")
    return spec


def salt_for(spec: SteppedSpec, run: "Run") -> str:
    if spec.salt or not any(step.name in SALTED for step in spec.steps):
        return spec.salt or ""
    path = run.folder.path / "salt"
    if not path.exists():
        write_atomically(path, secrets.token_hex(32).encode())
    return path.read_text()


async def add_steps(
    plan: Plan, source_keys: tuple[str, ...] = (), target_keys: tuple[str, ...] | None = None
) -> Transform:
    """`source_keys` name an item in errors. `target_keys` are those of a table that is written."""
    spec = plan.spec
    assert isinstance(spec, SteppedSpec)
    if not (spec.salt or plan.folder) and any(step.name in SALTED for step in spec.steps):
        spec = plan.spec = _with_given_salt(spec)
    steps = _keeping_keys_unique(plan, spec.steps, target_keys or source_keys, target_keys is not None)
    now = fixed_now(plan, *(step.argument for step in steps if step.name in ("where", "set")))
    stages = stages_of(steps, now, as_tests=isinstance(spec, FilterSpec))
    if plan.supplied.map:
        stages.append(CallerStage(plan.supplied.map))
        plan.pipeline.source.can_resume = False
    for stage in stages:
        plan.closers.append(stage.close)
        await stage.start()
    source = plan.pipeline.source
    if isinstance(source, TableSource):
        source.read_on_demand()
    transform = Transform(stages, partial(salt_for, spec), source_keys)
    transform.revealed = revealed_paths(steps)
    plan.pipeline.steps.append(transform)
    if needed := [label(step, path) for step in steps if step.name in ANONYMISING for path in targets(step)]:
        transform.hides_values = True
        # The cause of a sampled record's rejection may quote its values.
        plan.warnings[:] = [warning.partition(" Line ")[0] for warning in plan.warnings]
        if isinstance(source, TableSource):
            plan.hides_cursor |= anonymises_any(steps, {key.name for key in source.access.cursor_keys})
        plan.pipeline.steps.append(RequiredMatch(needed, transform.matched))
    if steps:
        words = (shell_word(shorten(word, 50)) for step in spec.steps for word in arguments(step))
        plan.facts.append(("Steps", " ".join(words)))
    return transform
