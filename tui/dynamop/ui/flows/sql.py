"""The SQL view, and exporting its result."""

from dynamop.engine.inputs import describe_selection
from dynamop.engine.piping.preview import preview_sql, sql_spec
from dynamop.engine.specs import PipeSpec, Spec
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.plan import PlanDialog
from dynamop.ui.dialogs.sql import MOST_ROWS, SqlScreen
from dynamop.ui.flows.forms import Fields, start, unused_name
from dynamop.ui.widgets.fields import Field, paths


def _spec(app: DynamopApp, sql: str, output: str = "-") -> PipeSpec:
    return sql_spec(app.session.connection, app.main.table.name, app.main.selection, sql, output)


async def show(app: DynamopApp) -> None:
    async def run(sql: str) -> tuple[list[str], list[bytes]]:
        return await preview_sql(app.session.workspace, _spec(app, sql), MOST_ROWS)

    table = app.main.table
    covers = f"{table.name}: {describe_selection(app.main.selection, table.schema)}"
    app.push_screen(SqlScreen(covers, list(app.main.items.items.columns), run))


async def export(app: DynamopApp) -> None:
    view = app.screen
    if not isinstance(view, SqlScreen) or not (sql := view.sql):
        app.notify("Run the SQL first.")
        return

    def spec(values: dict[str, str]) -> Spec | str:
        return "Name the file to write." if values["File"] in ("", "-") else _spec(app, sql, values["File"])

    fields: Fields = {"File": Field(unused_name("result", ".csv"), paths)}
    if plan := await app.ask(PlanDialog("Export the result", "Export", app.session.workspace, fields, spec)):
        start(app, plan)
        app.notify("The export is running; Jobs follows it.")
