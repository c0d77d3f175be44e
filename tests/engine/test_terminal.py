"""What the command shows only at a terminal, and Tab completion."""

import os
from pathlib import Path

from tests.support.terminal import Session


def test_a_terminal_gets_the_plan_and_a_progress_line(dynamo):
    table = dynamo.table().put(*({"id": str(n)} for n in range(100)))
    session = Session("export", "-t", table, "-o", "out", "--rate", 5)

    assert "about 100 items in 20 s" in session.sees("5 items a second")
    session.child.expect(r"\d+ written +\d+/s +\d+(\.\d)? \w+ left")
    session.child.sendintr()

    assert "Resume with" in session.ends(130)


def test_completion_is_installed_and_completes(cli):
    cli("completion", env=os.environ | {"SHELL": "/bin/fish", "XDG_CONFIG_HOME": "config"})
    assert "_DYNAMOP_COMPLETE" in Path("config/fish/completions/dynamop.fish").read_text()

    asking = {"_DYNAMOP_COMPLETE": "bash_complete", "COMP_WORDS": "dynamop export --fil", "COMP_CWORD": "2"}
    assert cli(env=os.environ | asking).out == "plain,--filter\n"
