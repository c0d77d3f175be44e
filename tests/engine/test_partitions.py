"""Writes spread over a table's partitions. These tests judge order, and the benchmark judges speed."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from dynamop.dynamo import table as table_module
from dynamop.dynamo.gate import Gate
from dynamop.engine.jobs.report import consumption
from dynamop.engine.sources import shuffled
from dynamop.engine.specs.kinds import CopySpec, DeleteSpec, ImportSpec, MoveSpec, StepSpec, UpdateSpec
from tests.support import jobs
from tests.support.s3 import save_export
from tests.support.scale import scaled
from tests.support.tables import Typed, typed

EVERYTHING = {"table": "orders", "all": True, "force": True, "rate": "50%"}


def items(count):
    return [{"id": f"k{n}", "n": n} for n in range(count)]


def pretended(aws, dynamo, name="orders", count=1600, partitions=4):
    held = [typed(item)["M"] for item in items(count)]
    return aws.partition(aws.add(name, dynamo.table()), partitions, items=held)


def stopped_after(aws, writes):
    def started(job):
        stop = jobs.stopper(job)
        aws.after = lambda call: len(aws.writes()) >= writes and stop()

    return started


@pytest.mark.parametrize("case", ["delete", "update", "copy", "scan", "export"])
def test_every_part_of_a_job_writes_to_every_partition(aws, dynamo, case):
    count = scaled(1600, 8000)
    partitions = pretended(aws, dynamo, count=count)
    if case == "delete":
        spec = DeleteSpec(**EVERYTHING)
    elif case == "update":
        spec = UpdateSpec(**EVERYTHING, steps=(StepSpec("set", "x=1"),))
    elif case == "copy":
        pretended(aws, dynamo, "source", count, partitions=1)
        spec = CopySpec(table="source", to="orders", force=True, rate="50%")
    else:
        jobs.write_lines("scan", partitions.items)
        lines = [{"Item": Typed(M=item)} for item in partitions.items]
        save_export("full", lines[: count // 2], lines[count // 2 :])
        spec = ImportSpec(table="orders", input="scan" if case == "scan" else "backup", rate="50%")

    jobs.run(spec)

    assert sorted(key for _, _, key, _ in partitions.writes) == sorted(it["id"] for it in items(count))
    for start in range(0, count - 400, 400):
        shares = Counter(number for _, number, _, _ in partitions.writes[start : start + 400])
        assert len(shares) == 4 and max(shares.values()) < 200


def test_an_interleaved_scan_resumes_with_each_item_once(aws, dynamo):
    partitions = pretended(aws, dynamo, count=1000)
    spec = UpdateSpec(**EVERYTHING | {"rate": "10%"}, steps=(StepSpec("set", "x=1"),), no_backup=True)
    job = jobs.run(spec, state="stopped", started=stopped_after(aws, 1))
    aws.after = None
    assert len(json.loads(job.checkpoint.cursor)["$segments"]) == 4

    job = jobs.run(replace(spec, start_key=job.checkpoint.cursor, limit=77, rate="50%"), state="stopped")
    jobs.run(replace(spec, start_key=job.checkpoint.cursor, rate="max"))

    assert sorted(key for _, _, key, _ in partitions.writes) == sorted(it["id"] for it in items(1000))


def test_a_move_between_partitioned_tables_can_be_undone(aws, dynamo):
    held = items(scaled(60, 600))
    source, target = aws.add("orders", dynamo.table().put(*held)), aws.add("archive", dynamo.table())
    aws.partition(source, 2, units=10)
    aws.partition(target, 3, units=10)

    job = jobs.run(MoveSpec(**EVERYTHING, to="archive"))
    assert {call.request.get("TotalSegments") for call in source.calls} == {None, 3}
    assert (source.stored.count(), target.stored.count()) == (0, len(held))
    jobs.undo(job)
    assert (source.stored.count(), target.stored.count()) == (len(held), 0)


@pytest.mark.parametrize("free_bytes", [10**9, 0])
def test_a_shuffled_import_resumes_and_the_last_record_wins(aws, dynamo, monkeypatch, free_bytes):
    monkeypatch.setattr(shuffled.shutil, "disk_usage", lambda path: SimpleNamespace(free=free_bytes))
    table = aws.add("orders", dynamo.table("id:N"))
    records = [f'{{"id": {n % 40}{".0" * (n % 3 == 0)}, "n": {n}}}' for n in range(120)]
    for part in range(3):
        jobs.write_lines(f"{part}.jsonl", [*records[part * 40 : part * 40 + 40], "{", {"n": 1}])
    spec = ImportSpec(table="orders", input="*.jsonl", rate="10cu")

    job = jobs.run(spec, state="stopped", started=stopped_after(aws, 1))
    aws.after = None
    assert "$shuffled" in job.checkpoint.cursor
    monkeypatch.setattr(shuffled.shutil, "disk_usage", lambda path: SimpleNamespace(free=10**9 - free_bytes))
    rest = jobs.run(replace(spec, start_key=job.checkpoint.cursor, rate="max")).checkpoint.counts

    assert table.stored.column("n") == list(range(80, 120))
    first = job.checkpoint.counts
    assert (first.read + rest.read, first.rejected + rest.rejected) == (126, 6)


def test_a_hot_key_is_named_and_slows_no_other_request(aws, dynamo, carrier_at_aws, monkeypatch):
    table, cuts = aws.add("orders", dynamo.table().put(*items(30))), []
    partitions = aws.partition(table, 4)
    partitions.hot.add("k7")
    aws.after = lambda call: (
        partitions.throttled > 1 and len(partitions.writes) == 29 and partitions.hot.clear()
    )
    monkeypatch.setattr(Gate, "throttled", cuts.append)

    job = jobs.run(DeleteSpec(**EVERYTHING | {"rate": "max"}))

    assert "a hot key range of the table orders" in consumption(job.checkpoint)
    assert table.stored.count() == 0 and not cuts


@pytest.fixture(params=["", "BatchExecuteStatement"])
def carrier_at_aws(request, aws):
    aws.denied.add(request.param)


def test_a_share_follows_the_capacity_as_it_scales(aws, dynamo, monkeypatch):
    monkeypatch.setattr(table_module, "_CAPACITY_READ_EVERY", 0)
    table = aws.add("orders", dynamo.table().put(*items(100)), provisioned=(1000, 1))
    assert "Auto scaling" in dict(jobs.plan(DeleteSpec(**EVERYTHING)).summary)["Pace"]
    jobs.once(aws, lambda: setattr(table, "provisioned", (1000, 800)))

    job = jobs.run(DeleteSpec(**EVERYTHING))

    assert job.plan.tables[0].pacer.writes.table.rate == 400 and table.stored.count() == 0


def test_a_stop_does_not_wait_for_a_tiny_rate(aws, dynamo):
    """The rate is overdrawn by hours, so the job could never end by waiting."""
    table = aws.add("orders", dynamo.table().put(*items(20)), provisioned=(1000, 100))

    def started(job):
        job.plan.tables[0].pacer.writes.table.charge(10**6)
        stop = jobs.stopper(job)
        aws.after = lambda call: call.operation == "BatchGetItem" and stop()

    changed = jobs.write_lines("in", [it | {"x": 1} for it in items(200)])
    job = jobs.run(ImportSpec(table="orders", input=changed, rate="5%"), state="stopped", started=started)

    assert 0 < job.checkpoint.counts.written == sum(filter(None, table.stored.column("x")))
