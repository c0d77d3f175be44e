"""kill -9 at seeded moments: no item is lost, none is exported twice, and undo restores the table."""

import random
import threading
import time

import pytest

from dynamop.engine.jobs.control import request_rate
from dynamop.engine.storage.store import JobStore
from dynamop.model.rate import FULL_SPEED
from tests.support import jobs
from tests.support.cli import finish, start, wait_until
from tests.support.scale import scaled

ITEMS = scaled(150, 400)
KILLS_PER_JOB, ROUNDS = scaled(2, 5), scaled(1, 7)


@pytest.fixture
def kill_and_resume(proxy, home):
    def run(rng, *arguments):
        """The rate makes the job last, so that every kill lands in the middle of it."""
        store = JobStore(home / "jobs")
        number = max((job.id for job in store.newest_first()), default=0) + 1
        arguments = (*arguments, "--rate", ITEMS // (KILLS_PER_JOB + 1))
        for _ in range(KILLS_PER_JOB):
            run_until_killed(rng, number, arguments)
            assert store.find(str(number)).look()[0] == "interrupted"
            arguments = ("resume", number)
        request_rate(store.find(str(number)), FULL_SPEED)
        job = jobs.resume(number)
        assert job.checkpoint.counts.rejected == 0
        return job

    def run_until_killed(rng, number, arguments):
        log = home / f"jobs/{number}/log"
        logged = log.stat().st_size if log.exists() else 0
        process = start(*arguments)
        wait_until(lambda: process.poll() is not None or (log.exists() and log.stat().st_size > logged))
        deadline, at_call = time.monotonic() + rng.uniform(0, 0.7), threading.Event()

        def kill(call):
            if time.monotonic() > deadline:
                process.kill()
                at_call.set()

        # With a call on its way, or done and unanswered, or wherever the job happens to be.
        moment = rng.choice(["before", "after", None])
        if moment:
            setattr(proxy, moment, kill)
        at_call.wait(deadline - time.monotonic() + (0.15 if moment else 0))
        process.kill()
        result = finish(process)
        assert result.code == -9, result.err
        proxy.before = proxy.after = None
        proxy.settle()

    proxy.page_items = 30
    return run


@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_killed_jobs_end_right(dynamo, kill_and_resume, seed):
    """The long form kills 7 rounds of 6 jobs 5 times each: 210 times."""
    rng = random.Random(seed)
    new = [{"pk": f"p{n * 3 // ITEMS}", "n": n, "v": "new"} for n in range(ITEMS)]
    old = [item | {"v": "old"} for item in new[:: 2 + seed % 2]] if seed % 4 != 3 else []
    table = dynamo.table("pk", "n:N").put(*old)

    imported = kill_and_resume(rng, "import", "-t", table, "-i", jobs.write_lines("in", new))
    assert table.items() == new and imported.checkpoint.counts.written == ITEMS

    kill_and_resume(rng, "export", "-t", table, "-o", "out")
    assert sorted(jobs.read_lines("out"), key=lambda item: item["n"]) == new

    for selection in scaled([("--filter", "v = 'new'")], [("--filter", "v = 'new'"), ("--all",)]):
        deleted = kill_and_resume(rng, "delete", "-t", table, "--force", *selection)
        assert table.items() == [] and deleted.checkpoint.counts.written == ITEMS
        if selection == ("--all",):
            jobs.undo(deleted)
        else:
            kill_and_resume(rng, "undo", deleted.folder.id, "--force")
        assert table.items() == new

    kill_and_resume(rng, "undo", imported.folder.id, "--force")
    assert table.items() == old
