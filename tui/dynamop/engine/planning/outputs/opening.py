"""The kinds of output."""

import importlib
from dataclasses import replace

from dynamop.engine.planning.context import Context
from dynamop.engine.planning.ends import Input, Outlet, Output
from dynamop.model.errors import UsageError

# For each kind of address, the module beside this one whose `open_output` opens it. It is loaded when needed.
OUTPUTS = {
    "file": "files",
    "dynamodb": "tables",
    "database": "databases",
    "null": "others",
    "checksum": "others",
}


async def open_output(context: Context, outlet: Outlet, source: Input) -> Output:
    if not (module := OUTPUTS.get(outlet.address.family)):
        raise UsageError(f"Cannot write {outlet.address.kind}:", "it is only a source", "Give it after -i")
    output: Output = await importlib.import_module(f"{__package__}.{module}").open_output(
        context, outlet, source
    )
    return replace(output, sinks=()) if context.is_dry_run and not outlet.table else output
