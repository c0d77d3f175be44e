"""What stands behind a table that a job is about to change, and who else will hear of the changes."""

from dynamop.dynamo.metadata import has_point_in_time_recovery
from dynamop.engine.planning.context import Context
from dynamop.engine.storage.folder import NOT_YET_MADE


async def describe_changed_tables(context: Context) -> None:
    for table in dict.fromkeys(context.changing) if context.is_new else ():
        if table.schema.identity == NOT_YET_MADE:
            continue
        transport = table.transport
        is_on = await has_point_in_time_recovery(transport, table.name) if transport.endpoint.at_aws else None
        if is_on is not None:
            state = "on" if is_on else "off"
            context.facts.append(("Recovery", f"point-in-time recovery is {state} for {table.name}"))
        if table.schema.stream:
            context.facts.append(("Stream", f"the consumers of {table.name}'s stream will get every change"))
