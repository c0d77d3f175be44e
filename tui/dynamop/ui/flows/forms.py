"""What the dialogs that start jobs share."""

import itertools
import os
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from rich.text import Text

from dynamop.engine.jobs.detached import start_detached
from dynamop.engine.plan import Plan
from dynamop.engine.specs import Spec, SteppedSpec, StepSpec
from dynamop.engine.steps.catalog import STEPS, parse_steps
from dynamop.model.plain import plain_line
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.asking import Ask
from dynamop.ui.dialogs.plan import Facts
from dynamop.ui.look import line, look
from dynamop.ui.widgets.cells import changes
from dynamop.ui.widgets.fields import Choice, Field, among, last_word, paths

Fields = dict[str, Field | Choice]
_PREVIEWED = 3


def start(app: DynamopApp, plan: Plan | None) -> None:
    if plan:
        app.main.jobs.look_again(select=start_detached(plan))


def unused_name(stem: str, suffix: str) -> str:
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def rate_field() -> Field:
    return Field(placeholder="default; or 500 items a second, 200cu, 80%, max")


def running_fields() -> Fields:
    cluster = Field(
        complete=among(["local"]), placeholder="none; or local, or a Dask address and a shared folder"
    )
    return {"Cluster": cluster, "Rate": rate_field()}


def running_in(values: dict[str, str]) -> dict[str, Any]:
    cluster, _, shared = values.get("Cluster", "").partition(" ")
    return {"rate": values["Rate"] or None, "cluster": cluster or None, "shared": shared.strip() or None}


async def save_job(app: DynamopApp, spec: Spec) -> None:
    from dynamop.engine.job_files import save_job_file

    name = unused_name(spec.command, ".yaml")
    if path := await app.ask(Ask("Save the job without running it", "File", name, complete=paths)):
        needs = "".join(f", with {variable} set" for variable in save_job_file(spec, path))
        app.notify(f"Saved. Run it with: dynamop run {path}{needs}", timeout=8)


def steps_field(app: DynamopApp, example: str = "--drop ssn --fake email:email") -> Field:
    words = [*(f"--{name.replace('_', '-')}" for name in STEPS), *app.main.items.items.columns]
    return Field(complete=last_word(words), placeholder=f"such as {example}")


def steps_in(values: dict[str, str]) -> tuple[StepSpec, ...]:
    return parse_steps(values["Steps"]) if values["Steps"] else ()


def steps_preview(app: DynamopApp, loaded: list[bytes] | None = None) -> Callable[[Plan], Awaitable[Facts]]:
    """What the steps make of the first loaded items, or else the first records of the plan's input."""

    async def preview(plan: Plan) -> Facts:
        items, styles = (plan.sample if loaded is None else loaded)[:_PREVIEWED], look(app)
        rows: list[Text] = []
        if isinstance(plan.spec, SteppedSpec) and plan.spec.steps:
            from dynamop.engine.steps.preview import preview_steps

            for item, made in await preview_steps(plan.spec, items):
                if isinstance(made, str) or not made:
                    rows.append(line(str(made or "left out"), styles.bad if made else styles.quiet))
                else:
                    changed = changes(orjson.loads(item), orjson.loads(made[0]))
                    words = ", ".join(f"{name}: {change}" for name, change in changed.items()) or "unchanged"
                    rows.append(line(f"{len(made)} items; " * (len(made) > 1) + words, styles.good))
        elif loaded is None:
            rows = [line(plain_line(item).decode()[:200]) for item in items]
        return [("Preview" * (not number), row) for number, row in enumerate(rows)]

    return preview
