"""Steps and exec where they meet a table, in the foreground and detached."""

from functools import partial
from pathlib import Path

from dynamop.engine.commands.detached import start_detached
from dynamop.engine.commands.registry import make_plan
from dynamop.engine.specs.kinds import CopySpec, ExecSpec, ExportSpec, ImportSpec
from dynamop.model.selection import Selection
from tests.support import jobs
from tests.support.cli import wait_until
from tests.support.steps import steps_of


def test_steps_on_import_and_export_and_exec_on_a_table(dynamo):
    table = dynamo.table()
    records = jobs.write_lines("in.csv", ["ID,phone", "7,555-0100", "8,555-0101"])
    jobs.run(ImportSpec(table=table.name, input=records, steps=steps_of("--rename ID:id")))
    jobs.run(
        ExportSpec(table=table.name, output="out", steps=steps_of("--where \"id = '7'\" --mask phone:###-"))
    )
    jobs.run(ExecSpec(table=table.name, selection=Selection(pk=("8",)), exec='echo "$phone" > ran'))

    assert jobs.read_lines("out") == [{"id": "7", "phone": "555-****"}]
    assert Path("ran").read_text() == "555-0101\n"


def test_detached_jobs_create_their_table_and_keep_what_commands_print(dynamo):
    table = dynamo.table().put({"id": "a"})
    dynamo.made.append(copy := f"{table}-copy")

    async def start(spec, workspace):
        return start_detached(await make_plan(workspace, spec))

    for spec in (
        CopySpec(table=table.name, to=copy, create=True),
        ExecSpec(table=copy, exec='echo "saw $id"'),
    ):
        folder = jobs.in_workspace(partial(start, spec))
        wait_until(lambda folder=folder: folder.look()[0] != "running")
        assert folder.look()[0] == "done"
    assert (folder.path / "output.log").read_text() == "saw a\n"
    assert jobs.undo(1).checkpoint.counts.written == 1


def test_a_cursor_with_an_anonymised_key_is_not_printed(cli, dynamo):
    table = dynamo.table().put({"id": "SECRET-1"}, {"id": "SECRET-2"})
    result = cli("export", "-t", table, "--rename", "id:key", "--hash", "key", "--limit", 1)
    assert "dynamop resume 1" in result.err and "SECRET" not in result.out + result.err
