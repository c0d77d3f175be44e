"""diff, and the other commands that read a table through steps."""

from functools import partial
from pathlib import Path

from dynamop.engine.jobs.detached import start_detached
from dynamop.engine.plan import make_plan
from dynamop.engine.specs import CopySpec, DiffSpec, ExecSpec, ExportSpec, ImportSpec
from dynamop.model.selection import Selection
from tests.support import jobs
from tests.support.cli import wait_until
from tests.support.steps import causes, steps_of
from tests.support.tables import Typed


def differences(path="out"):
    return sorted(jobs.read_lines(path), key=lambda line: (line["diff"], str(line)))


def test_a_table_against_a_file(cli, dynamo):
    table = dynamo.table("id:N").put({"id": 1, "s": Typed(NS=["1", "2"])}, {"id": 2, "v": 1}, {"id": 3})
    jobs.write_lines("b", ['{"s":{"$ns":[2.0,1]},"id":1.0}', {"id": 2, "v": "1"}, {"id": 4}])

    cli("diff", f"dynamodb:{table}", "b", "-o", "out", code=1)

    assert differences() == [
        {
            "diff": "changed",
            "key": {"id": 2},
            "attributes": ["v"],
            "a": {"id": 2, "v": 1},
            "b": {"id": 2, "v": "1"},
        },
        {"diff": "extra", "key": {"id": 4}, "b": {"id": 4}},
        {"diff": "missing", "key": {"id": 3}, "a": {"id": 3}},
    ]
    assert cli("diff", f"dynamodb:{table}", f"dynamodb:{table}").out == ""


def test_two_files_with_and_without_a_key():
    a = jobs.write_lines("a", [{"id": 1, "v": 0}, {"id": 1, "v": 1}, {"id": 2, "v": 1}, {"v": 3}])
    b = jobs.write_lines("b.csv", ["id,v", "1,1", "2,2"])

    assert causes(jobs.run(DiffSpec(a=a, b=b, key="id", output="out"))) == ["it lacks the key id"]
    assert [(line["diff"], line["key"]) for line in differences()] == [("changed", {"id": 2})]
    jobs.run(DiffSpec(a=a, b=b, output="out"))
    assert [line["diff"] for line in differences()] == ["extra", "missing", "missing", "missing"]


def test_a_stopped_diff_resumes(dynamo, proxy):
    a, b = (dynamo.table().put(*({"id": f"i{n}"} for n in span)) for span in (range(30), range(1, 31)))
    proxy.page_items = 3

    def stop_inside_b(job):
        stop = jobs.stopper(job)
        proxy.before = lambda call: (
            call.request.get("TableName") == b.name and "ExclusiveStartKey" in call.request and stop()
        )

    job = jobs.run(
        DiffSpec(a=f"dynamodb:{a}", b=f"dynamodb:{b}", output="out"), state="stopped", started=stop_inside_b
    )
    proxy.before = None
    job = jobs.resume(job)

    assert [(line["diff"], line["key"]["id"]) for line in differences()] == [
        ("extra", "i30"),
        ("missing", "i0"),
    ]
    assert job.checkpoint.counts.read == 31 and not list(job.folder.path.glob("*.sqlite"))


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
