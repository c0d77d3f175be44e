"""Export: a table to a file."""

from dynamop.engine.planning.inputs import check_one_way_to_select, read_keys, read_table
from dynamop.engine.planning.outputs import write_file
from dynamop.engine.planning.plan import Plan
from dynamop.engine.specs.kinds import ExportSpec
from dynamop.engine.steps.fetch import Fetch


async def prepare(plan: Plan, spec: ExportSpec) -> None:
    check_one_way_to_select(spec.selection, item_key=spec.item_key)
    table = await plan.open_table(spec.table)
    if spec.item_key:
        read_keys(plan, table, spec.item_key)
        plan.pipeline.steps.append(Fetch(table))
    else:
        read_table(plan, table, spec.selection)
    if plan.has_steps:
        from dynamop.engine.planning.steps import add_steps

        await add_steps(plan, table.schema.key_names)
    output = write_file(plan, spec.output, spec.writing, table.schema.key_names)
    plan.title = f"export {table.name} → {output}"
