"""The paged delete and undo's question, at a real terminal."""

import threading

import pytest

from tests.support import jobs
from tests.support.terminal import Session

PROMPT = "[q]uit: "


@pytest.fixture
def table(dynamo):
    return dynamo.table("pk", "n:N").put(*({"pk": "p", "n": n, "v": f"item-{n}\x1b[2J"} for n in range(12)))


def review(table):
    return Session("delete", "-t", table, "--pk", "p", "--page-size", 3)


def test_next_delete_quit_deletes_the_second_page_and_resumes_at_the_third(table):
    session = review(table)
    first = session.answers(PROMPT, "n")
    assert "item-0" in first and "item-3" not in first and "\x1b[2J" not in first
    assert "Page 2 of 4" in session.answers(PROMPT, "d")
    session.answers(PROMPT, "q")
    ending = session.ends()
    assert table.column("n") == [0, 1, 2, *range(6, 12)]
    assert 'Resume cursor: {"pk":"p","n":5}' in ending and "Resume with: dynamop resume 1" in ending

    session = Session("resume", "last")
    third = session.answers(PROMPT, "all")
    assert "Page 3" in third and "item-6" in third
    assert "12 read, 9 deleted, 3 skipped (3 kept)" in session.ends()
    assert table.column("n") == [0, 1, 2]

    for answer, left in (("", 3), ("y", 12)):
        session = Session("undo", "last")
        assert "9 items that it deleted" in session.answers("[y/N] ", answer)
        session.ends()
        assert table.count() == left


def test_enter_and_what_was_typed_ahead_delete_nothing(table, proxy):
    typed = threading.Event()
    proxy.before = lambda call: typed.wait(60)
    session = review(table)
    session.child.send("d\nall\n")
    session.sees("all")
    typed.set()

    session.answers(PROMPT, "")
    session.answers(PROMPT, "a")
    session.answers(f"{table}: ", "all")
    session.answers(PROMPT, "d\nd\nd")  # One answer, and two for pages not yet seen.
    assert "Page 2" in session.sees(PROMPT)
    session.child.sendintr()

    assert "Resume with: dynamop resume 1" in session.ends(130)
    assert table.column("n") == list(range(3, 12))


def test_a_needs_the_name_of_the_table_as_on_the_screen(table):
    session = review(table)
    session.answers(PROMPT, "n")
    session.answers(PROMPT, "a")
    session.answers(f"{table}: ", table.name)
    session.ends()
    assert table.column("n") == [0, 1, 2]


def test_keys_on_stdin_are_reviewed_at_the_terminal(table):
    keys = jobs.write_lines("keys", [{"pk": "p", "n": n} for n in (1, 4, 7)])
    session = Session("delete", "-t", table, "--page-size", 2, stdin=keys)

    assert "item-4" in session.answers(PROMPT, "delete")
    assert "item-7" in session.answers(PROMPT, "next")

    session.ends()
    assert table.column("n") == [n for n in range(12) if n not in (1, 4)]
