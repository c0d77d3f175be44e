"""What steps read and write, as far as that can be told without running them."""

import ast

from dynamop.engine.specs import StepSpec
from dynamop.engine.steps.catalog import ANONYMISING, SCRIPTS
from dynamop.engine.steps.edits import renaming, targets
from dynamop.engine.steps.paths import Path, path_and_text
from dynamop.engine.steps.python_analysis import attributes_seen, names_in
from dynamop.model.filters import tree


def earlier_name(step: StepSpec, name: str) -> str:
    """What an attribute was called before this step."""
    if step.name == "rename":
        old, new = renaming(step)
        if new == (name,) and len(old) == 1:
            return str(old[0])
    return name


def may_change(steps: tuple[StepSpec, ...], names: tuple[str, ...]) -> bool:
    """Whether any step could give one of these attributes another value."""

    def written(step: StepSpec) -> list[Path]:
        if step.name == "rename":
            return [renaming(step)[1]]
        return [path_and_text(step)[0]] if step.name in ("set", "compute") else targets(step)

    return any(
        step.name in SCRIPTS or any(path[0] in names for path in written(step))
        for step in steps
        if step.name not in ("where", "reveal")
    )


def anonymises_any(steps: tuple[StepSpec, ...], names: set[str]) -> bool:
    for step in steps:
        if step.name == "rename" and renaming(step)[0][0] in names:
            names.add(str(renaming(step)[1][0]))
        elif step.name in ANONYMISING and any(path[0] in names for path in targets(step)):
            return True
    return False


def revealed_paths(steps: tuple[StepSpec, ...]) -> list[Path]:
    paths = (path for step in steps if step.name == "reveal" for path in targets(step))
    return [tuple(part for part in path if isinstance(part, str)) for path in paths]


def _is_copying(step: StepSpec) -> bool:
    """A value in backticks is another attribute's."""
    return step.name == "set" and path_and_text(step)[1].lstrip().startswith("`")


def is_repeatable(step: StepSpec) -> bool:
    """Whether applying it twice does no harm. Removing `a[0]` twice removes two."""
    if step.name in ("remove", "drop", "null", "reveal"):
        return "[" not in step.argument
    return step.name == "set" and not _is_copying(step)


def names_read(steps: tuple[StepSpec, ...]) -> list[str]:
    """The attributes that valid steps go by. What a script looks at is not known."""
    names: set[str] = set()
    for step in steps:
        if step.name == "compute":
            code = ast.parse(path_and_text(step)[1].strip())
            names |= names_in(code) | (attributes_seen(code) or set())
        elif step.name == "where" or _is_copying(step):
            from dynamop.model.filters.parser import parse_filter  # Lark is slow to load.

            text = step.argument if step.name == "where" else f"attribute_exists({path_and_text(step)[1]})"
            names.update(tree.attribute_names(parse_filter(text)))
    return sorted(names)
