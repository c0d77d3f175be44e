"""What dialogs and widgets use of the app, which itself imports them."""

from typing import Protocol, cast

from textual.dom import DOMNode

from dynamop.model.errors import DynamopError
from dynamop.ui.keyboard import Keyboard
from dynamop.ui.session import Session


class Program(Protocol):
    session: Session
    keyboard: Keyboard

    def explain(self, error: Exception) -> DynamopError: ...


def program_of(node: DOMNode) -> Program:
    return cast(Program, node.app)
