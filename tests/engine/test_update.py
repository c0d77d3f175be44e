"""update."""

import os
import shlex
import signal
import sys
import time

import pexpect
import pytest
from msgspec.structs import replace

from dynamop.engine.commands.job_files import load_job_file, save_job_file
from dynamop.engine.specs.kinds import UpdateSpec
from dynamop.model.errors import UsageError
from dynamop.model.selection import Selection
from tests.support import cli as command
from tests.support import jobs
from tests.support.steps import causes, steps_of
from tests.support.tables import Typed

INCREMENT = "--compute n=n+100"


def update(table, steps, **fields):
    return UpdateSpec(table=table.name, steps=steps_of(steps), **{"force": True, "all": True} | fields)


def numbered(table, count):
    return table.put(*({"id": "a", "at": n, "n": n} for n in range(count)))


@pytest.fixture
def table(dynamo):
    return dynamo.table("id", "at:N")


def test_set_and_remove_touch_nothing_else_and_are_undone(cli, table):
    rest = {"id": "a", "at": 1, "big": Typed(N="1" * 30), "s": Typed(BS=["AAE="])}
    before = table.put(rest | {"old": 1}, {"id": "b", "at": 1, "old": 1}).items()

    cli("update", "-t", table, "--pk", "a", "--set", "state='done'", "--remove", "old", "--force")

    changed = {name: value for name, value in before[0].items() if name != "old"} | {"state": "done"}
    assert table.items() == [changed, before[1]]
    jobs.undo(1)
    assert table.items() == before


def test_the_prompt_shows_before_and_after(table):
    numbered(table, 3)
    arguments = [
        "-m",
        "dynamop",
        "update",
        "-t",
        table.name,
        "--pk",
        "a",
        "--compute",
        "n=n+100",
        "--page-size",
        "1",
    ]
    prompt = pexpect.spawn(sys.executable, arguments, encoding="utf-8")
    for n, answer in enumerate(("d", "n", "q")):
        prompt.expect_exact(f"n: {n} → {n + 100}")
        prompt.expect_exact("[q]uit: ")
        prompt.sendline(answer)
    prompt.expect(pexpect.EOF)
    assert table.column("n") == [100, 1, 2]


def test_a_review_neither_overwrites_a_change_nor_revives_an_item(table):
    numbered(table, 4)

    def meanwhile(page):
        table.put({"id": "a", "at": 0, "n": -1}, {"id": "a", "at": 1, "n": 1, "other": True}).delete(
            id="a", at=2
        )
        return "page"

    job = jobs.run(
        update(table, INCREMENT, force=False, selection=Selection(pk=("a",))), jobs.Answers(meanwhile)
    )

    assert [(item["n"], item.get("other")) for item in table.items()] == [
        (-1, None),
        (101, True),
        (103, None),
    ]
    assert job.checkpoint.counts.skipped == {"changed": 2}


def test_no_change_is_made_from_values_that_someone_has_changed_since(table):
    items = [{"id": "a", "at": n, "price": 2, "qty": 3, "name": "x"} for n in range(5)]
    table.put(*items)
    changes = [{"price": 5}, {"qty": 5}, {"name": "y"}, {"held": True}, {"other": 1}]

    def meanwhile(page):
        table.put(*(item | change for item, change in zip(items, changes, strict=True)))
        return "page"

    steps = [
        ("where", "attribute_not_exists(held)"),
        ("compute", "sum=price * item['qty']"),
        ("set", "b=`name`"),
    ]
    job = jobs.run(update(table, steps, force=False, selection=Selection(pk=("a",))), jobs.Answers(meanwhile))
    assert table.column("sum") == [None] * 4 + [6] and job.checkpoint.counts.skipped == {"changed": 4}


def test_a_review_that_is_quit_counts_exactly_what_it_passed(table):
    numbered(table, 9)
    code = 'assert item["n"] not in (1, 7)\nif item["n"] != 2: item["n"] += 100'
    spec = update(table, [("python", code)], force=False, page_size=2, selection=Selection(pk=("a",)))

    job = jobs.run(spec, jobs.Answers("page", "quit"), state="stopped")
    assert (job.checkpoint.counts.read, job.checkpoint.counts.skipped) == (4, {"unchanged": 1})
    assert 'at {"id":"a","at":1}' in causes(job)[0] or 'at {"at":1,"id":"a"}' in causes(job)[0]

    job = jobs.resume(job, jobs.Answers("all"))
    assert table.column("n") == [100, 1, 2, 103, 104, 105, 106, 7, 108] and len(causes(job)) == 2


def test_an_item_that_moves_on_in_the_index_is_updated_once(dynamo, proxy):
    table, proxy.page_items = (
        numbered(dynamo.table("id", "at:N", indexes={"byN": ("ALL", "id", "n:N")}), 30),
        1,
    )
    job = jobs.run(update(table, INCREMENT, selection=Selection(index="byN", pk=("a",)), rate="100"))
    assert table.column("n") == list(range(100, 130)) and job.checkpoint.counts.read == 30


def test_marked_items_a_dry_run_and_what_update_cannot_do(table):
    numbered(table, 3)
    marked = ('{"id":"a","at":1}', '{"id":"a","at":7}')
    assert jobs.run(update(table, INCREMENT, dry_run=True)).checkpoint.counts.written == 3
    assert jobs.run(update(table, INCREMENT, item_key=marked)).checkpoint.counts.skipped == {"missing": 1}
    assert "part of its key" in causes(jobs.run(update(table, "--set at=5")))[0]
    assert table.column("n") == [0, 101, 2]
    for fields, words in (
        ({"all": False}, "add --all"),
        ({"no_backup": True}, "applying twice"),
        ({"start_key": '{"id":"a","at":0}', "selection": Selection(index="any")}, "dynamop resume"),
    ):
        with pytest.raises(UsageError, match=words):
            jobs.plan(update(table, INCREMENT, **fields))


def test_the_cursor_of_a_stopped_update_goes_on_without_repeating(cli, table):
    numbered(table, 5)
    command = ("update", "-t", table, *shlex.split(INCREMENT), "--all", "--force")
    cursor = cli(*command, "--limit", "2").err.split("Resume cursor: ")[1].split("\n")[0]
    cli(*command, "--start-key", cursor)
    assert table.column("n") == [100, 101, 102, 103, 104]


def test_now_is_fixed_for_a_job_and_new_for_each_run_of_its_file(table, monkeypatch):
    start = int(time.time())
    table.put(*({"id": "a", "at": n, "seen": start - n * 86_400} for n in range(6)))
    selection = Selection(pk=("a",), descending=True, filter="seen < now() - 2d")
    monkeypatch.setattr(time, "time", lambda: start - 5)
    save_job_file(update(table, "--set 'until=now() + 1h'", selection=selection), "job.yaml")

    job = jobs.run(replace(load_job_file("job.yaml"), force=True, limit=2), state="stopped")
    monkeypatch.setattr(time, "time", lambda: start + 5)
    jobs.resume(job)
    assert table.column("until") == [None] * 3 + [start + 3595] * 3

    jobs.run(replace(load_job_file("job.yaml"), force=True))
    assert table.column("until") == [None] * 2 + [start + 3605] * 4


def test_through_faults_each_item_changes_once(table, proxy, carrier):
    numbered(table, 50)
    proxy.fail("throttle", "500", "lost", "junk", "checksum", share=0.3)
    job = jobs.run(update(table, INCREMENT))
    assert table.column("n") == list(range(100, 150)) and job.checkpoint.counts.written == 50


@pytest.mark.parametrize("selection", ["n >= 0", "n < 100"])
def test_after_a_kill_each_item_changes_once(selection, table, proxy):
    numbered(table, 40)
    proxy.page_items = 10
    process = command.start("update", "-t", table, "--filter", selection, *INCREMENT.split(), "--force")
    proxy.after = lambda call: len(proxy.writes()) >= 2 and os.kill(process.pid, signal.SIGKILL)
    process.stderr.read()
    proxy.settle()
    proxy.after = None
    assert command.finish(process).code == -signal.SIGKILL

    job = jobs.resume("last")
    assert table.column("n") == list(range(100, 140)) and job.checkpoint.counts.written == 40
    jobs.undo(job)
    assert table.column("n") == list(range(40))
