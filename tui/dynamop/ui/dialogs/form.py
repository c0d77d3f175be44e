"""A dialog of labelled fields."""

from collections.abc import Iterable, Mapping

from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Static

from dynamop.ui.actions import bindings
from dynamop.ui.dialogs.base import Dialog, Result
from dynamop.ui.look import line, lines
from dynamop.ui.widgets.fields import Choice, Field

Fields = Mapping[str, Field | Choice]  # By label.


class Form(Dialog[Result]):
    BINDINGS = bindings("form", priority=True)
    SCOPES: tuple[str, ...] = ("form",)

    def __init__(self, title: str, fields: Fields, note: str = "", classes: str = "") -> None:
        super().__init__(title, classes)
        self.fields, self._note = fields, note
        self.outcome = Static(classes="outcome")
        self.outcome.display = False

    def contents(self) -> Iterable[Widget]:
        if self._note:
            yield Static(lines(self._note), classes="note")
        for label, field in self.fields.items():
            yield Horizontal(Static(line(label), classes="label"), field, classes="row")
        yield self.outcome

    @property
    def values(self) -> dict[str, str]:
        return {label: field.value.strip() for label, field in self.fields.items()}

    def action_next_field(self) -> None:
        if not (isinstance(self.focused, Field) and self.focused.accept_completion()):
            self.focus_next()


class Values(Form[dict[str, str]]):
    def action_submit(self) -> None:
        self.finish(self.values)
