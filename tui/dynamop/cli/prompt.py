"""The paged prompt of a review."""

import asyncio
import contextlib
import math

import orjson

from dynamop.cli.progress import ProgressLine
from dynamop.cli.terminal import Terminal, aligned
from dynamop.engine.jobs import report
from dynamop.engine.page import Page
from dynamop.engine.plan import Plan
from dynamop.engine.steps.review import Decision, Reviewer
from dynamop.model.plain import plain_text, value_text
from dynamop.model.schema import Schema
from dynamop.model.text import plural, shorten
from dynamop.model.values import changed_names

_LINES_AROUND_A_PAGE = 6


def show_items(items: list[bytes], schema: Schema, width: int) -> str:
    """A line for each item: its whole key, then as much of the rest as fits."""
    rows = [[*schema.key_names, ""]]
    for item in map(orjson.loads, items):
        key = [value_text(item.pop(name)) if name in item else "" for name in schema.key_names]
        rows.append([*key, shorten(plain_text(item), width) if item else ""])
    key_width = sum(max(len(row[at]) for row in rows) + 2 for at in range(len(schema.key_names)))
    return "\n".join(shorten(line, max(width - 1, key_width)) for line in aligned(rows).split("\n"))


def show_changes(pairs: list[tuple[bytes, bytes]], schema: Schema, width: int) -> str:
    """A line for each item: its key, then each changed attribute before and after."""
    rows = [[*schema.key_names, ""]]
    for old, new in (map(orjson.loads, pair) for pair in pairs):
        changes = (
            f"{name}: "
            + " → ".join(value_text(item[name]) if name in item else "(none)" for item in (old, new))
            for name in changed_names(old, new)
        )
        rows.append(
            [*(value_text(old[name]) for name in schema.key_names), shorten(", ".join(changes), width * 3)]
        )
    return aligned(rows)


class PromptReviewer(Reviewer):
    def __init__(self, terminal: Terminal, plan: Plan, progress: ProgressLine) -> None:
        self._terminal, self._plan, self._progress = terminal, plan, progress
        self._verb = plan.spec.command
        self._earlier_pages = len(plan.checkpoint.verdicts)
        self._total: int | None = None
        self._counted = asyncio.Event()

    def page_size(self) -> int:
        return max(1, min(50, self._terminal.size.lines - _LINES_AROUND_A_PAGE))

    def counted(self, items: int, is_final: bool) -> None:
        if is_final:
            self._total = items
            self._counted.set()

    def _heading(self, page: Page, number: int) -> str:
        size = getattr(self._plan.spec, "page_size", None) or self.page_size()
        if self._total is None:
            return f"Page {number}: {plural(len(page.items))}"
        pages = max(number, self._earlier_pages + math.ceil(self._total / size))
        return f"Page {number} of {pages}: {len(page.items):,} of {plural(self._total, 'matching item')}"

    async def decide(self, page: Page, number: int) -> Decision:
        with contextlib.suppress(
            TimeoutError
        ):  # A small count is nearly done, and a large one is not waited for.
            await asyncio.wait_for(self._counted.wait(), 0.3 if number == self._earlier_pages + 1 else 0)
        terminal, checkpoint, verb = self._terminal, self._plan.checkpoint, self._verb
        self._progress.is_paused = True
        self._progress.clear()
        so_far = f" (so far {report.brief_outcome(self._plan.done_verb, checkpoint)})" if number > 1 else ""
        terminal.show(f"\n{self._heading(page, number)}{so_far}")
        schema, width = self._plan.tables[0].schema, terminal.size.columns
        if verb == "update":
            from dynamop.engine.steps.as_read import before_and_after

            terminal.show(show_changes(before_and_after(page), schema, width))
        else:
            terminal.show(show_items(page.items, schema, width))
        choices = {
            verb[0]: "page",
            verb: "page",
            "n": "keep",
            "next": "keep",
            "all": "all",
            "q": "quit",
            "quit": "quit",
        }
        try:
            while True:
                answer = await terminal.ask(
                    f"[{verb[0]}]{verb[1:]} this page, [n]ext, [all] that remain, [q]uit: "
                )
                if choice := "quit" if answer is None else choices.get(answer.lower()):
                    return Decision(choice)  # type: ignore[arg-type]
                terminal.show(f"Type {verb[0]}, n, all or q, then Enter.")
        except asyncio.CancelledError:
            terminal.show("")
            raise
        finally:
            self._progress.is_paused = False
