"""A table's name and the way to reach it, which a table and its selections share."""

import copy
from typing import TYPE_CHECKING, Any, Self

from dynamop.api.background import Link
from dynamop.api.jobs import Result, run
from dynamop.engine.explore.lookups import open_paced
from dynamop.engine.specs.kinds import Spec
from dynamop.model.connection import Connection

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table as OpenTable


class TableRef:
    def __init__(self, name: str, connection: Connection, link: Link) -> None:
        self.name, self._connection, self._link = name, connection, link

    def __repr__(self) -> str:
        return f"<dynamop.Table {self.name}>"

    def _beside(self, name: str) -> Self:
        other = copy.copy(self)
        other.name = name
        return other

    async def _open(self) -> "OpenTable":
        return await open_paced(self._link.workspace, self._connection, self.name)

    def _run(self, kind: type[Spec], *others: Link, **fields: Any) -> Result:
        return run(kind, (self._link, *others), table=self.name, connection=self._connection, **fields)
