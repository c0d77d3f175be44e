"""Export and import."""

import itertools
import os

from dynamop.engine.jobs.detached import start_detached
from dynamop.engine.plan import Plan
from dynamop.engine.specs import ExportSpec, ImportSpec, Spec
from dynamop.files.formats import OUTPUT_FORMATS
from dynamop.files.options import ReadOptions, WriteOptions
from dynamop.model.plain import plain_line
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.plan import Facts, PlanDialog
from dynamop.ui.flows.scope import scope_of
from dynamop.ui.look import line
from dynamop.ui.widgets.fields import Choice, Field, paths

BY_NAME = "by name"


def rate_field() -> Field:
    return Field(placeholder="default; or 500 items a second, 200cu, 80%, max")


def start(app: DynamopApp, plan: Plan | None) -> None:
    if plan:
        app.main.jobs.look_again(select=start_detached(plan))


def unused_name(stem: str, suffix: str) -> str:
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


async def export(app: DynamopApp) -> None:
    scope = scope_of(app, "export")

    def spec(values: dict[str, str]) -> Spec | str:
        if values["File"] in ("", "-"):
            return "Name the file to write."
        writing = WriteOptions(format=None if values["Format"] == BY_NAME else values["Format"])
        return ExportSpec(**scope.fields, output=values["File"], writing=writing, rate=values["Rate"] or None)

    fields: dict[str, Field | Choice] = {
        "File": Field(unused_name(app.main.table.name, ".jsonl"), paths),
        "Format": Choice([BY_NAME, *OUTPUT_FORMATS]),
        "Rate": rate_field(),
    }
    dialog = PlanDialog(f"Export {scope.name}", "Export", app.session.workspace, fields, spec)
    start(app, await app.push_screen_wait(dialog))


async def import_(app: DynamopApp) -> None:
    table = app.main.table

    def spec(values: dict[str, str]) -> Spec | str:
        if values["File"] in ("", "-"):
            return "Name the file to read. Tab completes a path."
        return ImportSpec(
            table=table.name,
            input=values["File"],
            reading=ReadOptions(encoding=values["Encoding"] or None),
            if_exists=values["If exists"],  # type: ignore[arg-type]
            dry_run=values["Mode"] != "write",
            rate=values["Rate"] or None,
            connection=app.session.connection,
        )

    async def first_records(plan: Plan) -> Facts:
        rows = [line(plain_line(item).decode()[:200]) for item in plan.sample[:3]]
        return [("Records" * (not n), row) for n, row in enumerate(rows)]

    fields: dict[str, Field | Choice] = {
        "File": Field(complete=paths),
        "If exists": Choice(["replace", "skip", "fail"]),
        "Mode": Choice(["write", "dry run"]),
        "Encoding": Field(placeholder="UTF-8 or UTF-16; or name one, such as cp1252"),
        "Rate": rate_field(),
    }
    dialog = PlanDialog(
        f"Import into {table.name}", "Import", app.session.workspace, fields, spec, first_records
    )
    start(app, await app.push_screen_wait(dialog))
