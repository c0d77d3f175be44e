"""The SQL view, and exporting its result."""

from typing import Any

from dynamop.engine.explore.sql_preview import preview_sql, sql_spec
from dynamop.engine.planning.inputs.tables import describe_selection
from dynamop.engine.specs.kinds import PipeSpec
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.sql import MOST_ROWS, SqlScreen
from dynamop.ui.flows.forms import ask_and_start
from dynamop.ui.widgets.fields import unused_name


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

    def spec(given: dict[str, Any]) -> PipeSpec:
        return _spec(app, sql, given["output"])

    needs, filled = {"output": "Name the file to write."}, {"output": unused_name("result", ".csv")}
    if await ask_and_start(app, "Export the result", spec, "output", needs=needs, filled=filled):
        app.notify("The export is running; Jobs follows it.")
