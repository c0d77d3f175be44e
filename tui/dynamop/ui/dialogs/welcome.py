"""What someone sees who is not connected yet."""

from collections.abc import Iterable

from rich.console import Group
from textual.widget import Widget
from textual.widgets import Static

from dynamop.model.errors import DynamopError
from dynamop.ui.actions import bindings
from dynamop.ui.dialogs.base import Dialog
from dynamop.ui.look import lines, look
from dynamop.ui.widgets.facts import facts_table

_WAYS = [
    ("With SSO", "aws configure sso, then aws sso login"),
    ("With keys", "aws configure, or set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION"),
    ("A profile", "press c, or run dynamop --profile NAME --region NAME"),
    ("An emulator", "set any keys and a region, then press c and give its URL"),
    ("No account", "press d for a demo on sample tables"),
]


class Welcome(Dialog[str]):
    BINDINGS = bindings("welcome")
    SCOPES = ("welcome",)

    def __init__(self, error: DynamopError) -> None:
        super().__init__("Connect to DynamoDB")
        self._error = error

    def contents(self) -> Iterable[Widget]:
        styles = look(self)
        intro = "\ndynamop uses the AWS CLI's profiles and variables.\n"
        yield Static(Group(lines(str(self._error), styles.number), lines(intro), facts_table(_WAYS, styles)))

    def action_choose(self, choice: str) -> None:
        self.finish(choice)
