"""Count: a selection read to its end, and written nowhere."""

from dynamop.engine.planning.inputs import read_table
from dynamop.engine.planning.plan import Plan
from dynamop.engine.specs.kinds import CountSpec


async def prepare(plan: Plan, spec: CountSpec) -> None:
    table = await plan.open_table(spec.table)
    read_table(plan, table, spec.selection, count_only=True)
    plan.title, plan.done_verb, plan.is_recorded = f"count {table.name}", "counted", False
