"""Export and import."""

from typing import get_args, get_type_hints

from dynamop.engine.plan import Plan
from dynamop.engine.specs import ExportSpec, ImportSpec, Spec
from dynamop.files.formats import OUTPUT_FORMATS
from dynamop.files.options import ReadOptions, WriteOptions
from dynamop.files.records import COLUMN_TYPES
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.plan import Facts, PlanDialog
from dynamop.ui.flows.forms import (
    Fields,
    running_fields,
    running_in,
    start,
    steps_field,
    steps_in,
    steps_preview,
    unused_name,
)
from dynamop.ui.flows.scope import scope_of
from dynamop.ui.widgets.fields import Choice, Field, last_word, paths

IF_EXISTS = get_args(get_type_hints(ImportSpec)["if_exists"])
_BY_NAME = "from the file's name"


def _listed(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


async def export(app: DynamopApp) -> None:
    scope = scope_of(app, "export")

    def spec(values: dict[str, str]) -> Spec | str:
        if values["File"] in ("", "-"):
            return "Name the file to write."
        writing = WriteOptions(format=None if values["Format"] == _BY_NAME else values["Format"])
        return ExportSpec(
            **scope.fields,
            output=values["File"],
            writing=writing,
            steps=steps_in(values),
            **running_in(values),
        )

    fields: Fields = {
        "File": Field(unused_name(app.main.table.name, ".jsonl"), paths),
        "Format": Choice([_BY_NAME, *OUTPUT_FORMATS]),
        "Steps": steps_field(app),
        **running_fields(),
    }
    preview = steps_preview(app, scope.loaded)
    dialog = PlanDialog(f"Export {scope.name}", "Export", app.session.workspace, fields, spec, preview)
    start(app, await app.ask(dialog))


async def import_(app: DynamopApp) -> None:
    await _import(app, app.session.table.name if app.session.table else None)


async def import_as_new(app: DynamopApp) -> None:
    await _import(app, None)


async def _import(app: DynamopApp, table: str | None) -> None:
    """Without a table, into one that is made for it."""
    type_words: list[str] = []

    def spec(values: dict[str, str]) -> Spec | str:
        if values["File"] in ("", "-"):
            return "Name the file, folder or s3:// address to read. Tab completes a path."
        if not (table or (values["New table"] and values["Its key"])):
            return "Name the new table and its key."
        return ImportSpec(
            table=table or values["New table"],
            create=not table,
            key=values.get("Its key"),
            input=values["File"],
            reading=ReadOptions(encoding=values["Encoding"] or None, type=_listed(values["Types"])),
            if_exists=values.get("If exists", "replace"),  # type: ignore[arg-type]
            dry_run=values["Mode"] != "write",
            steps=steps_in(values),
            **running_in(values),
            connection=app.session.connection,
        )

    async def preview(plan: Plan) -> Facts:
        columns = getattr(getattr(plan.pipeline.source, "reader", None), "columns", ())
        type_words[:] = [f"{column.name}={kind}" for column in columns for kind in COLUMN_TYPES]
        return await steps_preview(app)(plan)

    target: Fields = {"If exists": Choice(IF_EXISTS)}
    if not table:
        target = {"New table": Field(), "Its key": Field(placeholder="such as id, or customer,placed:N")}
    fields: Fields = {
        "File": Field(complete=paths),
        **target,
        "Types": Field(
            complete=last_word(type_words), placeholder="of a sheet's columns, such as zip=S, total=N"
        ),
        "Steps": steps_field(app, "--rename Id:id"),
        "Encoding": Field(placeholder="UTF-8 or UTF-16; or name one, such as cp1252"),
        "Mode": Choice(["write", "dry run"]),
        **running_fields(),
    }
    title = f"Import into {table or 'a new table'}"
    start(
        app,
        await app.ask(PlanDialog(title, "Import", app.session.workspace, fields, spec, preview)),
    )
