"""What the screen is asked to open on."""

from msgspec import Struct

from dynamop.model.connection import Connection
from dynamop.model.selection import Selection


class Launch(Struct, frozen=True):
    connection: Connection = Connection()
    table: str | None = None
    selection: Selection = Selection()
    demo: bool = False
