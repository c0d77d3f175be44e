"""exec over files and pipes."""

import signal
import subprocess
from pathlib import Path

import pytest

from dynamop.engine.specs.kinds import ExecSpec
from tests.support import cli as command
from tests.support import jobs
from tests.support.steps import causes


def run(records, text, state="done", **fields):
    return jobs.run(ExecSpec(exec=text, input=jobs.write_lines("in", records), **fields), state=state)


def ran():
    return sorted(map(int, Path("ran").read_text().split()))


def test_attributes_are_variables_and_output_passes_through(cli):
    record = '{"user": "$(touch x); \'a\'", "doc": 4.50, "m": {"a": [1]}, "order-id": true, "_id": "i"}'
    result = cli("exec", "--exec", 'echo "$user|$doc|$m|$order_id|$_id"; echo oops >&2', stdin=record)
    assert result.out == "$(touch x); 'a'|4.50|{\"a\":[1]}|true|i\n"
    assert result.err.startswith("oops\n") and not Path("x").exists()


def test_attributes_cannot_steer_the_shell():
    names = (
        "PATH",
        "LD_PRELOAD",
        "LD-PRELOAD",
        "BASH_ENV",
        "IFS",
        "HOME",
        "https_proxy",
        "NODE_OPTIONS",
        "AWS_PROFILE",
    )
    run([dict.fromkeys(names, "steered") | {"PK": "kept"}], "env > seen")
    seen = [line for line in Path("seen").read_text().splitlines() if not line.startswith("DYNAMOP_ITEM=")]
    assert "PK=kept" in seen and not any("steered" in line for line in seen)


def test_no_name_or_text_is_ever_run_by_the_shell():
    listed = subprocess.run(["bash", "-c", "true | true; compgen -v"], capture_output=True, text=True, env={})
    texts = ["a[$(touch x)]", "($(touch x))", "'; touch x; '", "\\'\n\x01\x7f`touch x` 東", ""]
    run(
        [dict.fromkeys([*listed.stdout.split(), "v"], text) for text in texts],
        "printenv v >> seen",
        concurrency=1,
    )
    assert Path("seen").read_text() == "".join(f"{text}\n" for text in texts) and not Path("x").exists()


def test_a_command_finds_nothing_of_the_one_before_it():
    records = [{"n": 1, "a": "x"}, {"n": 2}, {"n": 3}]
    run(records, 'echo "$n$a$b$#" >> seen; cat; b=y; cd /; exit', concurrency=1)
    assert Path("seen").read_text().split() == ["1x0", "20", "30"]

    job = run(records, "echo $$ >> ran; [ $n != 1 ] || kill $$", concurrency=1, continue_=True)
    assert len(set(ran())) == 3 and causes(job) == ["signal 15 ended the command"]


def test_a_value_that_no_variable_can_hold_is_rejected_only_if_it_is_used():
    job = run([{"n": 1, "big": "x" * 200_000}, {"n": "a\0b"}], 'echo "$n" >> ran', continue_=True)
    assert ran() == [1] and "$n would hold a NUL" in causes(job)[0]


def test_it_stops_at_a_failure_and_resumes_without_repeating_or_missing_any():
    job = run([{"n": n} for n in range(200)], "echo $n >> ran; [ $n != 17 ]", "failed", concurrency=4)
    assert "--continue" in job.error.next_step
    assert ran() == list(range(job.checkpoint.counts.read)) and 17 < len(ran()) < 200

    assert jobs.resume(job).checkpoint.counts.rejected == 1
    assert ran() == list(range(200))


@pytest.mark.parametrize("failures", ["errors.log", "rejects"])
def test_failed_items_are_retried_logged_and_can_be_run_again(failures):
    logs = {"err_log_path": "errors.log", "output_log_path": "output.log"}
    job = run(
        [{"n": n} for n in range(3)], "echo $n; echo why >&2; [ $n != 1 ]", continue_=True, retries=2, **logs
    )
    assert sorted(Path("output.log").read_text().split()) == ["0", "1", "1", "1", "2"]
    assert jobs.read_lines("errors.log") == [
        {"cause": "the command exited with 1", "stderr": "why\n", "$rejected": {"n": 1}}
    ]

    jobs.run(
        ExecSpec(
            exec="echo $n >> ran", input=str(job.folder.rejects_path) if failures == "rejects" else failures
        )
    )
    assert ran() == [1]


def test_a_timeout_ends_the_command():
    assert causes(
        run([{"s": 100}, {"s": 0}], "sleep $s | cat", timeout=1, continue_=True, concurrency=1)
    ) == ["the command timed out after 1 s"]


def test_commands_run_at_once():
    waits_for_all = "echo $n >> ran; until [ $(wc -l < ran) = 6 ]; do sleep 0.02; done"
    assert (
        run([{"n": n} for n in range(6)], waits_for_all, concurrency=6, timeout=60).checkpoint.counts.written
        == 6
    )


def test_a_dry_run_prints_what_would_run(capfd):
    run([{"n": "a b"}], "echo $n >> ran", dry_run=True)
    assert capfd.readouterr().out == "n='a b' bash -c 'echo $n >> ran'\n" and not Path("ran").exists()


@pytest.mark.parametrize("is_piped", [False, True])
def test_ctrl_c_finishes_the_commands_under_way_and_accounts_for_the_rest(is_piped, home):
    records = Path(jobs.write_lines("in", [{"n": n} for n in range(60)]))
    text = "echo $n >> ran; [ -e go ] || sleep 0.3"
    process = command.start(
        "exec", "--exec", text, "--concurrency", 3, *(() if is_piped else ("-i", "in")), stdin=subprocess.PIPE
    )
    if is_piped:
        process.stdin.write(records.read_bytes())
        process.stdin.flush()
    command.wait_until(Path("ran").exists)
    process.send_signal(signal.SIGINT)
    assert command.finish(process).code == 130 and len(ran()) < 60

    Path("go").touch()
    jobs.run(ExecSpec(exec=text, input=str(home / "jobs/1/rejects.jsonl"))) if is_piped else jobs.resume(
        "last"
    )
    assert ran() == list(range(60))


def test_a_log_has_all_the_output_however_it_is_written():
    run([{"n": 1}], "echo one; echo two > /dev/stdout; seq 50000", output_log_path="log")
    assert Path("log").read_text().split() == ["one", "two", *map(str, range(1, 50001))]
