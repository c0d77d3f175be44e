"""A job's dialog: fields, and under them the plan and the command line that they make."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from rich.console import RenderableType
from rich.text import Text
from textual import on, work
from textual.widgets import Input

from dynamop.engine.plan import Plan, make_plan
from dynamop.engine.specs import Spec
from dynamop.engine.workspace import Workspace
from dynamop.ui.actions import Action, Flow, bindings
from dynamop.ui.dialogs.form import Fields, Form
from dynamop.ui.look import Look, line, lines, look
from dynamop.ui.widgets.facts import facts_table
from dynamop.ui.widgets.fields import Choice

Facts = list[tuple[str, str | Text]]
_TYPING_PAUSE = 0.25


def plan_table(plan: Plan, styles: Look, extra: Facts | None = None) -> RenderableType:
    warnings: Facts = [("Note", lines(warning, styles.number)) for warning in plan.warnings]
    command: Facts = [("Command", lines(plan.command_line, styles.accent))]
    return facts_table([*warnings, *(extra or []), *plan.summary, *command], styles, label_width=10)


class PlanDialog(Form[Plan]):
    BINDINGS = bindings("plan", priority=True)
    SCOPES = ("form", "plan")

    def __init__(
        self,
        title: str,
        verb: str,
        workspace: Workspace,
        fields: Fields,
        make_spec: Callable[[dict[str, str]], Spec | str],
        preview: Callable[[Plan], Awaitable[Facts]] | None = None,
    ) -> None:
        """`make_spec` gives text while there is something still to fill in."""
        super().__init__(title, fields)
        self._verb, self._workspace, self._make_spec, self._preview = verb, workspace, make_spec, preview
        self._heading = title
        self.plan: Plan | None = None
        self._planned_for: dict[str, str] | None = None
        self._goes_when_ready, self._shown_at = False, 0.0

    def on_mount(self) -> None:
        self.outcome.display = True
        self._changed(pause=0)

    @on(Input.Changed)
    @on(Choice.Changed)
    def _edited(self) -> None:
        self._changed(_TYPING_PAUSE)

    def _changed(self, pause: float) -> None:
        if self.values != self._planned_for:
            self._planned_for, self._goes_when_ready = self.values, False
            self._drop_plan()
            self._plan(pause)

    def _drop_plan(self) -> None:
        if self.plan:
            self.plan.discard()
        self.plan = None

    @work(exclusive=True)
    async def _plan(self, pause: float) -> None:
        self.box.border_title = line(f"{self._heading} · planning…")
        await asyncio.sleep(pause)
        styles = look(self)
        try:
            spec = self._make_spec(self.values)
            if isinstance(spec, str):
                self.outcome.update(lines(spec, styles.quiet))
                return
            plan = await make_plan(self._workspace, spec)
            self.outcome.update(
                plan_table(plan, styles, await self._preview(plan) if self._preview else None)
            )
            self.plan, self._shown_at = plan, time.monotonic()
            if self._goes_when_ready and not (plan.needs_folder or plan.warnings):
                self.action_submit()
        except Exception as error:
            self.outcome.update(lines(str(self.program.explain(error)), styles.bad))
        finally:
            if not asyncio.current_task().cancelling():  # type: ignore[union-attr]
                self.box.border_title = line(self._heading)

    def footer_word(self, action: Action) -> str:
        return self._verb if action.name == "submit" else action.brief

    def action_submit(self) -> None:
        self._changed(pause=0)
        self._goes_when_ready = True
        # What changes no table and overwrites nothing need not wait for its plan to be read.
        if (plan := self.plan) and (
            self.pressed_at > self._shown_at or not (plan.needs_folder or plan.warnings)
        ):
            self.plan = None
            self.finish(plan)

    def action_copy_command(self) -> None:
        if self.plan:
            self.app.copy_to_clipboard(self.plan.command_line)
            self.notify("Copied the command.")

    def action_save_job(self) -> None:
        if self.plan:
            self.post_message(Flow("forms.save_job", self.plan.spec))

    def on_unmount(self) -> None:
        self._drop_plan()
