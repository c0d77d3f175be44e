"""The one writer, by both carriers, with another writer at the table and with faults inside its replies."""

import json
import threading

import pytest

from dynamop.engine.jobs.details import job_data, job_facts
from dynamop.engine.specs.kinds import DeleteSpec, ImportSpec, PipeSpec, SinkSpec, SourceSpec, UpdateSpec
from dynamop.engine.steps.spared import set_spared
from dynamop.model.errors import DynamopError
from dynamop.model.selection import Selection
from tests.support import jobs
from tests.support.jobs import changed_keys, once
from tests.support.scale import IS_LONG
from tests.support.steps import causes, steps_of
from tests.support.tables import Typed

ITEMS = [{"id": name, "n": 1, "state": "old"} for name in "abc"]


@pytest.fixture
def table(dynamo):
    return dynamo.table().put(*ITEMS)


def import_(table, records, **options):
    return ImportSpec(table=table.name, input=jobs.write_lines("in", records), **options)


def delete(table, filter=None, **options):
    return DeleteSpec(table=table.name, selection=Selection(filter=filter), all=True, force=True, **options)


def update(table, steps, filter=None, **options):
    fields = {"selection": Selection(filter=filter), "steps": steps_of(steps), "all": True, "force": True}
    return UpdateSpec(table=table.name, **fields | options)


@pytest.mark.parametrize("change", [{"n": 7}, {"added": 7}], ids=["changed", "added"])
@pytest.mark.parametrize("command", ["import", "delete", "delete -i"])
def test_a_write_just_before_ours_is_backed_up_and_the_job_goes_on(table, proxy, carrier, command, change):
    theirs, records = ITEMS[1] | change, [{"id": name, "v": 2} for name in "abc"]
    spec = import_(table, records, if_exists="replace")
    once(proxy, lambda: table.put(theirs))

    job = jobs.run(
        spec if command == "import" else delete(table, input=spec.input if "-i" in command else None)
    )

    assert table.items() == (records if command == "import" else []) and job.checkpoint.counts.written == 3
    assert job_data(job.folder)["carrier"] == carrier
    jobs.undo(job)
    assert table.items() == [ITEMS[0], theirs, ITEMS[2]]


def test_an_import_into_an_empty_table_backs_up_what_appears_and_then_reads_first(dynamo, proxy, carrier):
    table, records = dynamo.table(), [{"id": f"{n:02}"} for n in range(40)]
    once(proxy, lambda: table.put(*(record | {"theirs": 1} for record in records)))

    job = jobs.run(import_(table, records, rate="80", if_exists="replace"))

    assert table.items() == records and job.checkpoint.counts.notes == {"replaced what the table held": 40}
    failed = [
        call for call in proxy.writes("put") if "INSERT" in str(call.request) or ":0" not in str(call.request)
    ]
    assert sum(len(call.request.get("Statements", "1")) for call in failed) < 40
    jobs.undo(job)
    assert table.column("theirs") == [1] * 40


def test_a_filtered_delete_lists_what_stopped_matching_in_a_form_that_i_takes(cli, table, proxy, carrier):
    once(proxy, lambda: table.put(ITEMS[0] | {"state": "live"}, ITEMS[1] | {"hold": 1}, ITEMS[2] | {"n": 5}))

    result = cli("delete", "-t", table, "--filter", "state = 'old' AND attribute_not_exists(hold)", "--force")

    assert table.column("id") == ["a", "b"] and "2 skipped (2 changed)" in result.err
    listed = result.err.split("that others changed are in ")[1].split("\n")[0]
    cli("update", "-t", table, "-i", listed, "--set", "seen=1", "--force")
    assert table.column("seen") == [1, 1]


def test_a_key_that_a_file_names_twice_is_updated_once(table):
    keys = jobs.write_lines("keys", [{"id": "a"}, *({"id": f"x{n}"} for n in range(30)), {"id": "a"}])
    jobs.run(update(table, "--compute n=n+1", input=keys, rate="100"))
    assert table.column("n") == [2, 1, 1]


@pytest.mark.parametrize("change", [{"state": "live"}, {"hold": True}], ids=["changed", "added"])
def test_a_reviewed_script_leaves_and_lists_an_item_that_changed_anywhere(table, carrier, change):
    code = 'if item["state"] == "old" and "hold" not in item: item.pop("n")'
    reviewer = jobs.Answers(lambda page: table.put(ITEMS[1] | change) and "page")

    job = jobs.run(update(table, [("python", code)], force=False), reviewer)

    assert table.column("n") == [None, 1, None] and changed_keys(job) == [{"id": "b"}]
    table.delete(id="b")
    jobs.undo(job)
    assert table.items() == [ITEMS[0], ITEMS[2]]


def test_a_reviewed_update_goes_on_while_the_item_still_matches(table, carrier):
    reviewer = jobs.Answers(lambda page: table.put(ITEMS[0] | {"n": 2}, ITEMS[1] | {"n": 9}) and "page")
    job = jobs.run(update(table, "--set v=1", "n < 5", force=False), reviewer)
    assert table.column("v") == [1, None, 1] and changed_keys(job) == [{"id": "b"}]


@pytest.mark.parametrize("change", [{"n": 10}, {"more": 9}], ids=["changed", "added"])
@pytest.mark.parametrize("step", ["--compute", "--python"])
def test_an_unattended_update_works_the_change_out_again(table, proxy, carrier, step, change):
    sum_ = "item['n'] + item.get('more', 0) + 100 * (index + 1)"
    once(proxy, lambda: table.put(*(item | change for item in ITEMS)))

    job = jobs.run(update(table, [(step[2:], f"n={sum_}" if step == "--compute" else f"item['n'] = {sum_}")]))

    assert sorted(table.column("n")) == [110, 210, 310] and job.checkpoint.counts.written == 3
    jobs.undo(job)
    assert table.items() == [item | change for item in ITEMS]


def test_two_increments_at_once_both_count(dynamo, proxy, carrier):
    table, both_have_read = (
        dynamo.table().put(*({"id": str(n), "n": 0} for n in range(40))),
        threading.Barrier(2),
    )
    proxy.after = lambda call: call.operation == "Scan" and both_have_read.wait(30) and None
    runs = [threading.Thread(target=jobs.run, args=[update(table, "--compute n=n+1")]) for _ in "ab"]
    for act in (threading.Thread.start, threading.Thread.join):
        for run in runs:
            act(run)
    assert table.column("n") == [2] * 40


def test_an_item_that_keeps_changing_is_left_after_five_tries(dynamo, proxy, carrier):
    table = dynamo.table().put(ITEMS[0])
    proxy.before = lambda call: call.writes() and table.put(ITEMS[0] | {"n": -len(proxy.writes())}) and None

    job = jobs.run(update(table, "--compute n=n+100"))

    assert "5 times" in causes(job)[0] and changed_keys(job) == [{"id": "a"}] and table.column("n")[0] < 0
    assert jobs.undo(job).checkpoint.counts.read == 0


@pytest.mark.parametrize("command", ["import", "delete", "update"])
def test_after_a_lost_reply_a_newer_item_is_left_and_listed_as_uncertain(dynamo, proxy, carrier, command):
    table, theirs = dynamo.table().put(ITEMS[0]), ITEMS[0] | {"n": 50}
    specs = {"import": import_(table, [{"id": "a"}], if_exists="replace"), "delete": delete(table)}

    def overwrite(call):
        if call.writes() and table.column("n") != [50]:
            call.fault = "lost"
            table.put(theirs)

    proxy.after = overwrite
    job = jobs.run(specs.get(command) or update(table, "--compute n=n+1"))

    assert table.items() == [theirs] and "uncertain" in causes(job)[0] and changed_keys(job) == [{"id": "a"}]
    assert b'"void"' not in job.folder.backup_path.read_bytes()


@pytest.mark.parametrize(
    "code", ["ThrottlingError", "InternalServerError", "AccessDenied", "ValidationError"]
)
def test_one_statement_that_fails_inside_a_reply_is_sent_again(table, proxy, code):
    for spec, expected in ((update(table, "--compute n=n+1"), [2, 2, 2]), (delete(table), [])):
        failures = [code] * 3
        proxy.statement_error = lambda it, left=failures: (
            {"S": "b"} in it["Parameters"] and left and left.pop()
        )

        job = jobs.run(spec)

        assert table.column("n") == expected and job.checkpoint.counts.written == 3 and len(failures) < 3
        assert ("PartiQLDelete" in dict(job_facts(job.folder))["Wrote"]) == (code == "AccessDenied")
    proxy.statement_error = None
    jobs.undo(job)
    assert table.column("n") == [2, 2, 2]


ODD_NAMES = [
    "it's",
    'a"b',
    "a.b",
    "what?",
    "x[0]",
    "a b",
    "--c",
    "back\\slash",
    "new\nline",
    "é😀",
    "#0",
    ":0",
]
SHAPES = {
    "odd names": dict.fromkeys(ODD_NAMES, 1),
    "3,000 attributes": {f"a{n}": 1 for n in range(3000)},
    "400 KB": {"n": 1, "body": "x" * 400_000},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_items_end_exactly_right(dynamo, proxy, carrier, shape):
    if len(SHAPES[shape]) > 100 and not IS_LONG:
        pytest.skip("a long form, as moto is slow with it")
    table, first = dynamo.table(), {"id": "a", **SHAPES[shape]}
    second = {name: 2 if value == 1 else value for name, value in first.items()}
    third = {name: 3 if value == 1 else value for name, value in list(first.items())[:-1]}
    bump = "return {name: 2 if value == 1 else value for name, value in item.items()}"
    states, done = [[], [first], [second], [third], []], []

    for at, state in enumerate(states[1:]):
        spec = update(table, [("python", bump)]) if at == 1 else import_(table, state, if_exists="replace")
        done.append(jobs.run(spec if state else delete(table)))
        assert table.items() == state
    for job, state in zip(done[::-1], states[-2::-1], strict=True):
        jobs.undo(job)
        assert table.items() == state


def test_a_change_past_what_a_condition_can_hold_is_noticed(dynamo, proxy, carrier):
    item = {"id": "a", **{f"a{n:03}": 1 for n in range(300)}}
    table = dynamo.table().put(item)
    job = jobs.run(import_(table, [item | {"a000": 2}]))
    theirs = {
        name: 3 if name > "a100" and name != "id" else value for name, value in table.items()[0].items()
    }
    once(proxy, lambda: table.put(theirs))

    assert changed_keys(jobs.undo(job)) == [{"id": "a"}] and table.items() == [theirs]


def test_sql_into_its_own_table_writes_only_what_it_changed(dynamo, proxy, carrier):
    rest = {"n": 1, "gone": 1, "empty": None, "tags": Typed(SS=["x"]), "m": {"k": None}, "note": "ours"}
    table = dynamo.table().put(*({"id": name, **rest} for name in "abcd"))
    before = table.items()
    once(
        proxy,
        lambda: table.put({"id": "a", **rest, "note": "theirs"}, {"id": "b", **rest, "n": 5}).delete(id="c"),
    )
    ends = {"sources": (SourceSpec(f"dynamodb:{table}", "t"),), "sinks": (SinkSpec(f"dynamodb:{table}"),)}

    job = jobs.run(PipeSpec(sql="SELECT * REPLACE (n + 1 AS n, NULL AS gone) FROM t", **ends))

    changed = [{name: value for name, value in item.items() if name != "gone"} | {"n": 2} for item in before]
    assert table.items() == [changed[0] | {"note": "theirs"}, before[1] | {"n": 5}, changed[3]]
    assert changed_keys(job) == [{"id": "b"}, {"id": "c"}]
    job = jobs.run(PipeSpec(sql="SELECT id, 2 AS n FROM t", **ends))
    assert table.column("note") == ["theirs", "ours", "ours"] and job.checkpoint.counts.written == 1


def test_a_job_resumes_after_an_undo_that_changed_nothing(table, proxy, carrier):
    job = jobs.run(update(table, "--compute n=n+1", limit=2), state="stopped")
    proxy.denied |= {"BatchExecuteStatement", "PutItem"}
    jobs.undo(job, state="failed")
    proxy.denied.clear()

    jobs.resume(job)

    assert table.column("n") == [2, 2, 2]


def test_a_partly_undone_job_does_not_advise_running_it_again(table):
    job = jobs.run(update(table, "--compute n=n+1", limit=2), state="stopped")
    jobs.run(jobs.UndoSpec(job=job.folder.id, limit=1), state="stopped")
    with pytest.raises(DynamopError, match="may apply twice"):
        jobs.resume(job)


def test_without_a_backup_no_item_is_stored_and_the_last_record_still_wins(table):
    records = [{"id": name, "v": "secret"} for name in ("a", "z", *map(str, range(30)))] + [
        {"id": "z", "v": "last"}
    ]

    job = jobs.run(import_(table, records, if_exists="skip", no_backup=True, rate="100"))

    assert table.items()[-4:] == [*ITEMS, records[-1]]
    assert not any(b"secret" in path.read_bytes() for path in job.folder.path.iterdir())


def test_an_item_spared_in_an_earlier_run_is_counted(dynamo):
    table = dynamo.table("pk", "n:N").put(*({"pk": "p", "n": n} for n in range(6)))
    spec = DeleteSpec(table=table.name, selection=Selection(pk=("p",)), page_size=2)
    job = jobs.run(spec, jobs.Answers("quit"), state="stopped")
    set_spared(job.folder, json.loads('{"pk":{"S":"p"},"n":{"N":"0"}}'), True)

    jobs.resume(job, jobs.Answers("page", "quit"), state="stopped")
    counts = jobs.resume(job, jobs.Answers("all")).checkpoint.counts

    assert table.column("n") == [0] and (counts.read, counts.written, counts.skipped) == (6, 5, {"kept": 1})
