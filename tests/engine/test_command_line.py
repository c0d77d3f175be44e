"""Command lines as a newcomer guesses them, and as a daemon starts them."""

import os
import sys

import pytest

from dynamop.cli import main


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("scan -t orders", "Try dynamop export."),
        ("count orders", "Name the table with -t NAME."),
        ("count -t orders --where a=1", "Try --filter."),
        ("delete -t orders -y", "Try --force."),
        ("import -t orders in.csv", "Give a file with -i."),
        ("exec -exec true", "There is no -exec. Try --exec."),
        ("pipe -t orders", "-i dynamodb:NAME"),
        ("undo", "or last."),
        ("tables -y", "No such option"),
    ],
)
def test_a_guess_is_answered_with_the_right_spelling(line, answer, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["dynamop", *line.split()])
    assert main._exit_code(open_screen=None) == 2
    assert answer in capsys.readouterr().err


def test_a_closed_stream_neither_spoils_the_data_nor_swallows_it(cli, dynamo):
    table = dynamo.table().put({"id": "a"})
    assert cli("export", "-t", table, preexec_fn=lambda: os.close(2)).items == [{"id": "a"}]
    assert "Cannot write stdout" in cli("export", "-t", table, preexec_fn=lambda: os.close(1), code=1).err
