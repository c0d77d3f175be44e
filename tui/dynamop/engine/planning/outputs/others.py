"""null: and checksum: as outputs."""

from dynamop.engine.planning.context import Context
from dynamop.engine.planning.ends import Input, Outlet, Output, check_flags
from dynamop.engine.sinks.checksum import ChecksumSink
from dynamop.engine.specs.command_line import short_path
from dynamop.files.io.paths import full_path
from dynamop.files.io.stores import DISK


async def open_output(context: Context, outlet: Outlet, source: Input) -> Output:
    name = f"{outlet.address.kind}:"
    check_flags(outlet.spec, name, "table", "key", "strategy", "create", "writing")
    if outlet.address.kind == "null":
        context.facts.append(("Writes", "nothing"))
        return Output(name=name)
    DISK.check_destination(path := full_path(outlet.address.rest or "-", context.working_folder))
    context.facts.append(("Writes", f"a checksum, to {'stdout' if path == '-' else short_path(path)}"))
    return Output(name=name, sinks=(ChecksumSink(path),), has_cursor=False)
