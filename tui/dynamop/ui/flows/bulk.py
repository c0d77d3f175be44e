"""Copy, move, update and exec, on the marked items or the query."""

from typing import Any

import orjson

from dynamop.engine.plan import Plan
from dynamop.engine.specs import CopySpec, ExecSpec, MoveSpec, Spec, UpdateSpec
from dynamop.model.plain import value_text
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.asking import TypeName
from dynamop.ui.dialogs.plan import Facts, PlanDialog
from dynamop.ui.flows.forms import (
    Fields,
    rate_field,
    running_fields,
    running_in,
    start,
    steps_field,
    steps_in,
    steps_preview,
)
from dynamop.ui.flows.review import review
from dynamop.ui.flows.scope import Scope, scope_of
from dynamop.ui.look import line
from dynamop.ui.widgets.fields import Choice, Field, among


async def _transfer(app: DynamopApp, scope: Scope, is_move: bool) -> Plan | None:
    verb = "Move" if is_move else "Copy"

    def spec(values: dict[str, str]) -> Spec | str:
        if not values["To table"]:
            return "Name the table to write to."
        common: dict[str, Any] = scope.fields | {
            "to": values["To table"],
            "to_profile": values["Profile"] or None,
            "to_region": values["Region"] or None,
            "to_endpoint_url": values["Endpoint"] or None,
            "create": values["Create"] != "no",
            "steps": steps_in(values),
            **running_in(values),
        }
        return MoveSpec(**common, all=scope.is_everything) if is_move else CopySpec(**common)

    fields: Fields = {
        "To table": Field(complete=among(app.main.tables.names)),
        "Steps": steps_field(app),
        "Create": Choice(["no", "yes, if it is missing"]),
        "Profile": Field(placeholder="this one"),
        "Region": Field(placeholder="this one"),
        "Endpoint": Field(placeholder="this one"),
        **({"Rate": rate_field()} if is_move else running_fields()),
    }
    if app.session.is_demo:
        for label in ("Profile", "Region", "Endpoint"):
            fields[label].disabled = True
    preview = steps_preview(app, scope.loaded)
    dialog = PlanDialog(f"{verb} {scope.name}", verb, app.session.workspace, fields, spec, preview)
    return await app.ask(dialog)


async def copy(app: DynamopApp) -> None:
    start(app, await _transfer(app, scope_of(app, "copy"), is_move=False))


async def move(app: DynamopApp) -> None:
    scope, name = scope_of(app, "move"), app.main.table.name
    if plan := await _transfer(app, scope, is_move=True):
        note = f"{scope.description}\n\nEach item is deleted from {name} once its copy is written."
        if await app.ask(TypeName(f"Move out of {name}?", note, name)):
            start(app, plan)
        else:
            plan.discard()


async def update(app: DynamopApp) -> None:
    scope = scope_of(app, "update")

    def spec(values: dict[str, str]) -> Spec | str:
        if not values["Steps"]:
            return "Say what to change. You will see each page of items before it is written."
        return UpdateSpec(**scope.fields, steps=steps_in(values), rate=values["Rate"] or None)

    fields: Fields = {
        "Steps": steps_field(app, "--set \"state='done'\" --remove draft"),
        "Rate": rate_field(),
    }
    preview = steps_preview(app, scope.loaded)
    dialog = PlanDialog(f"Update {scope.name}", "Review", app.session.workspace, fields, spec, preview)
    if plan := await app.ask(dialog):
        await review(app, plan, scope.description)


async def execute(app: DynamopApp) -> None:
    scope = scope_of(app, "run a command")

    def spec(values: dict[str, str]) -> Spec | str:
        if not values["Command"]:
            return 'Give a shell command. An item\'s attributes are its variables, as in: echo "$id"'
        if not values["At once"].isdecimal():
            return "At once is a number of commands."
        return ExecSpec(
            **scope.fields,
            exec=values["Command"],
            concurrency=int(values["At once"]),
            continue_=values["On failure"] != "stop",
            rate=values["Rate"] or None,
        )

    async def variables(_: Plan) -> Facts:
        first = orjson.loads(scope.loaded[0]) if scope.loaded else {}
        example = "  ".join(f"${name}={value_text(value)[:40]}" for name, value in list(first.items())[:8])
        return [("First item", line(example)), ("Output", "goes to the job; open it, then o")]

    fields: Fields = {
        "Command": Field(),
        "At once": Field("10"),
        "On failure": Choice(["stop", "go on"]),
        "Rate": rate_field(),
    }
    title = f"Run a command for each item: {scope.name}"
    start(
        app,
        await app.ask(PlanDialog(title, "Run", app.session.workspace, fields, spec, variables)),
    )
