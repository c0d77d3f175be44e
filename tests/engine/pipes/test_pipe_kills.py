import random
import signal
import time
from pathlib import Path

import pytest

from tests.support import cli as command
from tests.support.databases import ENDLESS
from tests.support.scale import IS_LONG

ITEMS = 60_000


def test_ctrl_c_ends_a_running_query(home):
    process = command.start("pipe", "--sql", ENDLESS, "-o", "out.parquet")
    command.wait_until((home / "jobs/1/checkpoint.json").exists)
    process.send_signal(signal.SIGINT)
    result = command.finish(process)
    assert (result.code, Path("out.parquet").exists()) == (130, False)
    assert "dynamop resume 1" in result.err


@pytest.mark.skipif(not IS_LONG, reason="slow")
@pytest.mark.parametrize("sql", [(), ("--sql", "FROM generate")])
def test_however_it_is_killed_each_output_has_each_item_once(database, home, sql):
    rng = random.Random(1)
    outputs = ("-o", database.address, "-t", "t", "-o", "out.csv", "-o", "checksum:sum")
    process = command.start("pipe", "-i", f"generate:{ITEMS}", *sql, *outputs, "--rate", 40_000)
    command.wait_until((home / "jobs/1/checkpoint.json").exists)
    for _ in range(8):
        time.sleep(rng.uniform(0.3, 1.8))
        process.send_signal(rng.choice((signal.SIGKILL, signal.SIGINT)))
        command.finish(process)
        process = command.start("resume", 1)
    result = command.finish(process)
    assert result.code == 0 or "already done" in result.err, result.err
    assert database.run("SELECT count(*), count(DISTINCT id) FROM t") == [(ITEMS, ITEMS)]
    assert len(Path("out.csv").read_text().split()) == ITEMS + 1
    assert Path("sum").read_text() == command.run("pipe", "-i", f"generate:{ITEMS}", "-o", "checksum:").out
