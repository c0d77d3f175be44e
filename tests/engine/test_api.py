"""The Python API."""

import sqlite3
import subprocess
import sys
from decimal import Decimal

import boto3
import pytest

import dynamop
from tests.support import jobs


@pytest.fixture
def stored(dynamo):
    return dynamo.table("star", "name").put(
        *({"star": "sun", "name": f"p{n:02}", "moons": n % 4} for n in range(40))
    )


@pytest.fixture
def planets(stored):
    return dynamop.table(stored.name)


def test_importing_it_is_light_and_using_it_loads_no_textual(stored):
    code = f"""
import sys, dynamop
assert "msgspec" not in sys.modules
print(dynamop.table({stored.name!r}).select().count(), "textual" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("40 False\n", "")


def test_a_table_serves_threads_from_its_first_use_and_can_be_pickled(stored):
    code = f"""
import concurrent.futures, pickle, sys, dynamop
table = dynamop.table({stored.name!r})
sys.setswitchinterval(1e-6)
counts = set(concurrent.futures.ThreadPoolExecutor(8).map(lambda _: table.select().count(), range(8)))
print(counts, pickle.loads(pickle.dumps(table)).select().count())"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("{40} 40\n", "")


def test_reading_gives_full_pages_despite_the_filter(proxy, planets):
    proxy.page_items = 3
    rows = planets.select(filter="moons > :n", values={"n": 1})
    everything = list(rows)

    assert rows.count() == len(everything) == 20 and [i for page in rows.pages() for i in page] == everything
    assert rows.page(offset=5, limit=10) == dynamop.Page(everything[5:15], 5, 10, 20)
    assert rows.page(offset=15, limit=10) == dynamop.Page(everything[15:], 15, 10, 20)
    proxy.log.clear()
    assert rows.page(limit=2, total=False) == dynamop.Page(everything[:2], 0, 2, None)
    assert len(proxy.calls("Scan")) < 6
    assert [item["name"] for item in planets.select(pk="sun", sk=">= p38", descending=True)] == ["p39", "p38"]


async def test_values_and_keys_inside_a_running_loop(dynamo):
    table = dynamop.table(dynamo.table("id:B").name)
    item = {"id": b"\0", "n": Decimal("1" * 38), "s": {"a"}, "m": {"l": [None, True, {b"x"}]}}

    table.put_many([item, {"id": b"b", "f": 0.1}], map=lambda item: item | {"seen": 1})

    assert table.get_many([{"id": b"b"}, {"id": b"no"}, item]) == [
        {"id": b"b", "f": Decimal("0.1"), "seen": 1},
        None,
        item | {"seen": 1},
    ]
    assert table.select(pk=b"\0").count() == 1
    assert table.delete_many(iter([{"id": b"b"}, {"id": b"no"}])).skipped == {"missing": 1}


def test_bulk_jobs_and_their_undoing(dynamo, stored, planets):
    other, before = dynamo.table("star", "name"), stored.items()
    rows = planets.select(filter="moons = 0")

    assert rows.export("a.jsonl").written == len(jobs.read_lines("a.jsonl")) == 10
    copied = rows.copy(to=dynamop.table(other.name), map=lambda item, index: item | {"moons": index})
    assert sorted(other.column("moons")) == list(range(10))
    copied.undo()
    moved = rows.move(to=other.name)
    assert (stored.count(), other.count()) == (30, 10)
    moved.undo()
    assert (stored.items(), other.count()) == (before, 0)

    rows.update(set={"note": "it's `x`", "tags": {"a"}})
    assert (stored.items()[0]["note"], stored.items()[0]["tags"]) == ("it's `x`", {"a"})
    rows.move(map=lambda item: item | {"star": "vega"})
    assert planets.select(pk="vega").delete().written == 10 and stored.count() == 30


def test_nothing_sweeping_happens_by_accident(planets, stored):
    for act in (planets.select().delete, lambda: planets.select(pk=None), lambda: planets.select(filter="")):
        with pytest.raises(dynamop.UsageError):
            act()
    with pytest.raises(dynamop.DynamopError, match="read-only"):
        dynamop.table(stored.name, read_only=True).select().delete(all=True)
    assert planets.select().delete(all=True).written == 40


def test_rejects_raise_once_the_rest_is_written(dynamo):
    stored = dynamo.table()
    with pytest.raises(dynamop.ItemsRejected, match="line 2") as raised:
        dynamop.table(stored.name).put_many([{"id": "a"}, {"id": "b", "v": object()}, {}, {"id": "c"}])
    assert raised.value.result.rejected == 2 and stored.column("id") == ["a", "c"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, LookupError])
def test_the_callers_iterator_runs_on_its_thread_and_its_error_stops_the_job(error, dynamo):
    table, database = dynamop.table(dynamo.table().name), sqlite3.connect(":memory:")

    def items():
        yield {"id": database.execute("SELECT 'a'").fetchone()[0]}
        raise error

    with pytest.raises(error) as raised:
        table.put_many(items())
    assert "Job 1 stopped" in raised.value.__notes__[0]


def test_each_table_uses_its_own_session(proxy, dynamo, stored):
    def through(name, key):
        return dynamop.table(name, session=boto3.Session(key, "secret", region_name="us-east-1"))

    other = dynamo.table("star", "name")
    through(stored.name, "near").select().copy(to=through(other.name, "far"))

    assert other.count() == 40
    assert {call.access_key for call in proxy.writes()} == {"far"}
    assert {call.access_key for call in proxy.calls("Scan") if call.request["TableName"] == stored.name} == {
        "near"
    }


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda table: table.select().delete(), "add all=True"),
        (lambda table: table.select().delete(all="false"), "add all=True"),
        (lambda table: table.select(pk=""), "Cannot use pk="),
        (lambda table: table.put_many([], if_exists="skp"), "Cannot use if_exists="),
        (lambda table: table.put_many(None), "Give a list of dicts"),
        (lambda table: table.select().export("out", steps=["--drop", "moons"]), "not one string"),
    ],
)
def test_a_slip_is_refused_in_pythons_own_words(planets, stored, call, words):
    with pytest.raises(dynamop.UsageError, match=words):
        call(planets)
    assert stored.count() == 40
