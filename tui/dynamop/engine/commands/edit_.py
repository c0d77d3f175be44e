"""Edit: one item changed or made on the screen. It is a job so that it can be undone."""

import orjson

from dynamop.engine.jobs.estimate import Estimate
from dynamop.engine.planning.plan import Plan
from dynamop.engine.sinks.table.records import TAKEN, AddSink
from dynamop.engine.sinks.table.update import UpdateSink
from dynamop.engine.sources.records import ListReader, RecordSource
from dynamop.engine.specs.kinds import EditSpec
from dynamop.model.changes import Left
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.plain import value_text
from dynamop.model.text import shorten
from dynamop.model.values import changed_names

_CHANGED = Left("someone has changed those attributes, or deleted the item, since it was read")


async def prepare(plan: Plan, spec: EditSpec) -> None:
    table = await plan.open_table(spec.table)
    plan.will_change(table, backed_up=True)
    new, old = orjson.loads(spec.new), spec.old and orjson.loads(spec.old)
    try:
        table.schema.check_key(new)
        table.schema.check_index_keys(new)
    except BadItem as error:
        raise UsageError("Cannot save the item", str(error), "Correct it") from None
    if old and not changed_names(old, new):
        raise UsageError("Cannot save the item", "nothing was changed", "Change it")
    if old and (moved := set(changed_names(old, new)) & set(table.schema.key_names)):
        cause = f"{' and '.join(sorted(moved))} is part of its key, which cannot change"
        raise UsageError("Cannot save the item", cause, "Clone it under the new key, then delete this one")
    plan.pipeline.source = RecordSource(ListReader((spec.new,), table.schema), plan.cursor)
    if spec.old:
        before = spec.old.encode()
        plan.pipeline.sinks.append(UpdateSink(table, as_read=lambda _: before, if_changed=_CHANGED))
    else:
        plan.pipeline.sinks.append(AddSink(table, TAKEN))
    key = " ".join(value_text(new[name]).strip('"') for name in table.schema.key_names)
    plan.title = f"{'edit' if old else 'create'} {table.name} {shorten(key, 30)}"
    plan.estimate = Estimate(1)
