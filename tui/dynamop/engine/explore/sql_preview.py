"""SQL over a table's selection, for the screen."""

import shutil
from contextlib import aclosing

from msgspec.structs import replace

from dynamop.engine.commands.registry import make_recipe
from dynamop.engine.jobs.workspace import Workspace
from dynamop.engine.pipeline.run import Run
from dynamop.engine.pipeline.workers import Workers
from dynamop.engine.planning.context import Context
from dynamop.engine.specs.kinds import TABLE_PREFIX, PipeSpec, SinkSpec, SourceSpec
from dynamop.engine.storage.store import JobStore
from dynamop.model.connection import Connection
from dynamop.model.errors import DynamopError
from dynamop.model.selection import Selection


def sql_spec(
    connection: Connection, table: str, selection: Selection, sql: str, output: str = "-"
) -> PipeSpec:
    """The selection's items are called `items` in the query."""
    source = SourceSpec(TABLE_PREFIX + table, alias="items", selection=selection)
    return PipeSpec(sources=(source,), sql=sql, sinks=(SinkSpec(output),), connection=connection)


async def preview_sql(workspace: Workspace, spec: PipeSpec, most: int) -> tuple[list[str], list[bytes]]:
    """The result's column names and its first items, with no job. Cancelling this ends the query."""
    only_read = replace(spec, sinks=(SinkSpec("null:"),), steps=(), limit=most, cursor=None, state=None)
    context, folder = Context(workspace, only_read), JobStore.create_temporary()
    run = Run(folder, context.checkpoint, Workers(main_is_busy=True), None)
    items: list[bytes] = []
    try:
        source = (await make_recipe(context)).input
        result = source.query
        assert result
        result.as_items = True
        async with aclosing(source.source.pages(run)) as pages:
            async for page in pages:
                for reject in page.rejects:
                    raise DynamopError("Cannot show a row", reject.cause, "Cast that column to VARCHAR")
                items += page.items
        return result.column_names(), items
    finally:
        context.closers.close()
        run.close()
        shutil.rmtree(folder.path, ignore_errors=True)
