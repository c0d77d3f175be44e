"""The paged prompt of a review."""

import asyncio
import contextlib
import math

from dynamop.cli.listing import show_changes, show_items
from dynamop.cli.progress import ProgressLine
from dynamop.cli.terminal import Terminal
from dynamop.engine.jobs import report
from dynamop.engine.page import Page
from dynamop.engine.plan import Plan
from dynamop.engine.sources.table import TableSource
from dynamop.engine.steps.review import Decision, Reviewer
from dynamop.model.filters.tree import attribute_names
from dynamop.model.selection import Selection
from dynamop.model.text import plural

_LINES_AROUND_A_PAGE = 6


def filtered_names(plan: Plan) -> list[str]:
    """The attributes that the items were selected by, which are what a person wants to check."""
    source = plan.pipeline.source
    guard = source.access.guard if isinstance(source, TableSource) else None
    return list(attribute_names(guard)) if guard else []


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

    async def _all_is_meant(self) -> bool:
        source, spec = self._plan.pipeline.source, self._plan.spec
        if not isinstance(source, TableSource) or getattr(spec, "selection", Selection()).narrows:
            return True
        name = source.table.name
        if await self._terminal.ask(f"That is all the rest of the table. Type its name, {name}: ") == name:
            return True
        self._terminal.show("That is not its name.")
        return False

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
            terminal.show(show_items(page.items, schema, width, filtered_names(self._plan)))
        choices = {
            verb[0]: "page",
            verb: "page",
            "d": "page",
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
                    if choice == "all" and not await self._all_is_meant():
                        continue
                    return Decision(choice)  # type: ignore[arg-type]
                terminal.show(f"Type {verb[0]}, n, all or q, then Enter.")
        except asyncio.CancelledError:
            terminal.show("")
            raise
        finally:
            self._progress.is_paused = False
