"""A sheet with only some columns looks like an update, but a row replaces a whole item.

Unless a flag says which is meant, no item loses an attribute that the sheet has no column for.
"""

from contextlib import suppress
from functools import cache

from dynamop.dynamo.refusals import Denied
from dynamop.dynamo.table import Table
from dynamop.engine.planning.plan import NOT_YET_MADE, Plan
from dynamop.engine.sinks.table.records import ReplaceSink
from dynamop.engine.specs.kinds import SteppedSpec
from dynamop.files.records import Reader
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.text import shorten
from dynamop.model.values import split_attributes

_KEYS_LOOKED_UP = 100


async def guard_other_attributes(
    plan: Plan, spec: SteppedSpec, reader: Reader, table: Table, sample: list[bytes], next_step: str
) -> None:
    """The first rows refuse the whole job. A later one is rejected."""
    sinks = [sink for sink in plan.pipeline.sinks if isinstance(sink, ReplaceSink) and sink.table is table]
    from dynamop.engine.steps.analysis import may_change  # The steps take a while to load.

    columns = {column.name for column in reader.columns}
    is_lost = cache(lambda name: name not in columns and not may_change(spec.steps, (name,)))

    def loss(old: bytes) -> str | None:
        lost = shorten(", ".join(sorted(filter(is_lost, split_attributes(old)))), 200)
        return f"an item would lose {lost}, for which it has no column" if lost else None

    for sink in sinks:
        sink.objection = lambda old: (cause := loss(old)) and f"{cause}. {next_step}"
    if plan.folder or table.schema.identity == NOT_YET_MADE or not all(sink.expects_items for sink in sinks):
        return
    keys = set()
    for item in sample[:_KEYS_LOOKED_UP]:
        with suppress(BadItem):
            keys.add(table.keys.checked(item))
    with suppress(Denied):
        for cause in filter(None, map(loss, (await table.get_many(list(keys))).values())):
            raise UsageError(f"Will not load {reader.name}", cause, next_step)
