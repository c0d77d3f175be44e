import shlex
from pathlib import Path

import pytest

from dynamop.engine.specs.kinds import SinkSpec, SourceSpec, StepSpec, TransformSpec
from dynamop.files.options import WriteOptions
from dynamop.model.errors import UsageError
from dynamop.model.selection import Selection
from tests.support import jobs
from tests.support.databases import pipe
from tests.support.jobs import read_lines, write_lines


def test_each_output_gets_every_item_and_the_counts_add_up(dynamo, sqlite):
    table = dynamo.table().put({"id": "a", "n": 0})
    records = [{"id": "a", "n": 1}, {"id": "a", "n": 2}, {"n": 3}, {"id": "b"}, "{oops"]
    sinks = [f"dynamodb:{table}", sqlite.sink(key="n"), "out.jsonl"]
    job = jobs.run(pipe(write_lines("in.jsonl", records), sinks))
    assert read_lines("out.jsonl") == records[:4]
    assert table.items() == [records[1], records[3]]
    assert sqlite.run("SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,)]
    counts, rejects = job.checkpoint.counts, read_lines(job.folder.rejects_path)
    assert (counts.read, counts.written, counts.rejected) == (5, 2, 3)
    assert [(it["line"], it["cause"].split(":")[0]) for it in rejects[:2]] == [
        (3, table.name),
        (4, "t in the.db"),
    ]
    jobs.undo(job)
    assert table.items() == [{"id": "a", "n": 0}]


def test_two_tables_are_written_and_undone(dynamo):
    source, old = dynamo.table().put({"id": "a", "n": 1}), dynamo.table().put({"id": "a", "n": 0})
    name = f"{source}-new"
    job = jobs.run(pipe(f"dynamodb:{source}", [f"dynamodb:{old}", SinkSpec(f"dynamodb:{name}", create=True)]))
    new = dynamo.adopt(name)
    assert old.items() == new.items() == source.items()
    jobs.undo(job)
    assert (old.column("n"), new.items()) == ([0], [])


def test_sources_are_merged_and_resume_from_another_folder(monkeypatch, sqlite):
    Path("a.csv").write_text("id,name\n7,x\n")
    job = jobs.run(pipe(["a.csv", "generate:3"], ["out.jsonl", sqlite.sink()], limit=3), state="stopped")
    monkeypatch.chdir("..")
    jobs.resume(job)
    monkeypatch.chdir("work")
    assert [item["id"] for item in read_lines("out.jsonl")] == [7, 1, 2, 3]
    assert sqlite.run("SELECT id FROM t") == [(7,), (1,), (2,), (3,)]


def test_a_checksum_ignores_order_and_spelling_only():
    def checksum(*records):
        jobs.run(pipe(write_lines("in.jsonl", records), "checksum:sum"))
        return Path("sum").read_text()

    a, b = '{"n":1.50,"s":{"$ns":[1,2]},"l":[1,2]}', '{"n":"1.5"}'
    assert checksum(a, b) == checksum(b, '{"l":[1,2],"s":{"$ns":[2.0,1]},"n":15e-1}')
    others = [(a,), (a, a, a), (a, b), (a.replace('"l":[1,2]', '"l":[2,1]'), b), (a, '{"n":1.5}')]
    assert len({checksum(*records) for records in others}) == len(others)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (pipe("in.jsonl", "in.jsonl"), "one of the inputs"),
        (pipe("in.jsonl", ["a.csv", "./a.csv"]), "same file"),
        (pipe(SourceSpec("in.jsonl", selection=Selection(pk=("1",)))), "--pk with in.jsonl"),
        (pipe("in.jsonl", SinkSpec("a.csv", strategy="upsert")), "--strategy with a.csv"),
        (pipe("in.jsonl", SinkSpec("sqlite:a.db", strategy="upsert")), "--key"),
        (pipe("in.jsonl", SinkSpec("sqlite:a.db", strategy="merge")), "Choose from"),
        (pipe("in.jsonl", "sqlite:a.db", start_key="{}"), "cursor"),
        (pipe("in.jsonl", "sqlite:"), "names no file"),
        (pipe("orders"), "dynamodb:orders"),
        (TransformSpec(input="in.jsonl", output="shop.db"), "dynamop pipe"),
        (TransformSpec(input="in.jsonl", output="sqlite:shop"), "dynamop pipe"),
        (pipe("generate:many"), "not a source"),
        (pipe("in.jsonl", cursor="id"), "go together"),
        (pipe("in.jsonl", SinkSpec("sqlite:a.db", strategy="append"), cursor="id", state="s"), "repeat rows"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_made(spec, words):
    write_lines("in.jsonl", [{"id": 1}])
    with pytest.raises(UsageError, match=words):
        jobs.plan(spec)
    assert [path.name for path in Path().iterdir()] == ["in.jsonl"]


def test_a_dynamodb_table_is_only_upserted_and_never_feeds_itself(dynamo):
    address = f"dynamodb:{dynamo.table()}"
    with pytest.raises(UsageError, match="only upserted"):
        jobs.plan(pipe("generate:1", SinkSpec(address, strategy="truncate")))
    with pytest.raises(UsageError, match="already reads"):
        jobs.plan(pipe(address, address))


def test_a_plans_command_line_gives_each_flag_to_its_own_end(cli, sqlite):
    jobs.run(pipe("generate:3", sqlite.sink()))
    sinks = [sqlite.sink("u", key="id"), SinkSpec("-", writing=WriteOptions("csv", ("id", "x")))]
    spec = pipe([sqlite.source(), sqlite.source("SELECT -1 AS id")], sinks, steps=(StepSpec("set", "x=2"),))
    result = cli(*shlex.split(jobs.plan(spec).command_line)[1:])
    assert result.out.split() == ["id,x", "1,2", "2,2", "3,2", "-1,2"]
    assert sqlite.run("SELECT sum(id) FROM u") == [(5,)]
    assert cli("pipe", "-i", "generate:3", "--filter", "id > 2").items == [{"id": 3}]
