"""A selection of a table's items, to read or to run a job on."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from dynamop.api.background import begin, wait
from dynamop.api.jobs import Mapper, Result, run
from dynamop.engine.command_line import check_no_empty_values
from dynamop.engine.pipeline import Pages
from dynamop.engine.sources.table import TableSource
from dynamop.engine.specs import (
    CopySpec,
    CountSpec,
    DeleteSpec,
    ExportSpec,
    IfExists,
    MoveSpec,
    StepSpec,
    UpdateSpec,
)
from dynamop.engine.steps.catalog import parse_steps
from dynamop.files.options import WriteOptions
from dynamop.model.errors import UsageError
from dynamop.model.filters.syntax import literal_text, quote_name
from dynamop.model.plain import value_text
from dynamop.model.python_values import PythonItem, checked_python, python_item
from dynamop.model.selection import Selection, resolve

if TYPE_CHECKING:
    from dynamop.api.tables import Table


@dataclass(frozen=True)
class Page:
    items: list[PythonItem]
    offset: int
    limit: int
    total: int | None  # None if it was not asked for.


class JobOptions(TypedDict, total=False):
    """As the flags of the same names."""

    limit: int
    rate: str
    cluster: str
    workers: int
    shared: str


class WriteJobOptions(JobOptions, total=False):
    dry_run: bool
    no_backup: bool


class Rows:
    """Made by `Table.select`. It holds no items: each use reads the table."""

    def __init__(self, table: "Table", selection: Selection) -> None:
        check_no_empty_values(selection)
        self.table, self._selection = table, selection

    def __repr__(self) -> str:
        return f"<dynamop.Rows of {self.table.name}: {self._selection}>"

    @property
    def _fields(self) -> dict[str, Any]:
        return {"table": self.table.name, "selection": self._selection, "connection": self.table._connection}

    def _read(self, in_order: bool, page_items: int | None = None) -> Iterator[list[bytes]]:
        async def start() -> Pages:
            table = await self.table._open()
            access = resolve(self._selection, table.schema)
            segments = 1 if in_order or not access.index.item_count else None
            limit = None if access.is_filtered else page_items
            return TableSource(table, access, segments=segments, page_items=limit).read()

        async def more() -> list[bytes] | None:
            page = await anext(pages, None)
            return page.items if page else None

        async def finish() -> None:
            await pages.aclose()

        pages = wait(start())
        try:
            while (items := wait(more())) is not None:
                if items:
                    yield items
        except GeneratorExit:
            begin(finish())
            raise

    def pages(self) -> Iterator[list[PythonItem]]:
        """Lists of items, none of them empty. A large table's Scan is parallel, so it has no order."""
        return (list(map(python_item, items)) for items in self._read(in_order=False))

    def __iter__(self) -> Iterator[PythonItem]:
        return (python_item(item) for items in self._read(in_order=False) for item in items)

    def count(self) -> int:
        """How many items match. DynamoDB reads them all to tell."""
        return run(CountSpec(**self._fields), (self.table._link,)).written

    def page(self, offset: int = 0, limit: int = 10, *, total: bool = True) -> Page:
        """`limit` items from `offset` on, in the table's order, however many the filter passes over."""
        if offset < 0 or limit < 1:
            raise UsageError(
                "Cannot read that page", "its offset is below 0 or its limit below 1", "Correct them"
            )
        found: list[bytes] = []
        seen, is_whole = 0, False
        with closing(self._read(in_order=True, page_items=offset + limit)) as pages:  # type: ignore[type-var]
            for items in pages:
                found += items[max(0, offset - seen) : offset + limit - seen]
                seen += len(items)
                if len(found) == limit:
                    break
            else:
                is_whole = True
        counted = None if not total else seen if is_whole else self.count()
        return Page(list(map(python_item, found)), offset, limit, counted)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        map: Mapper | None = None,
        steps: str = "",
        salt: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Result:
        """Write the items to a file. `steps` are as on the command line, and `map` follows them."""
        fields: dict[str, Any] = {**self._fields, **options, "steps": parse_steps(steps), "salt": salt}
        spec = ExportSpec(output=os.fspath(path), writing=WriteOptions(format=format), **fields)
        return run(spec, (self.table._link,), map)

    def _to(self, to: "Table | str | None", steps: str, salt: str | None) -> tuple["Table", dict[str, Any]]:
        target = self.table._beside(to) if isinstance(to, str) else to or self.table
        fields = {"to": target.name, "steps": parse_steps(steps), "salt": salt, "force": True}
        return target, self._fields | fields

    def copy(
        self,
        to: "Table | str | None" = None,
        *,
        map: Mapper | None = None,
        steps: str = "",
        salt: str | None = None,
        create: bool = False,
        if_exists: IfExists | None = None,
        **options: Unpack[WriteJobOptions],
    ) -> Result:
        """Copy the items to another table or, without `to`, to new keys in this one."""
        target, fields = self._to(to, steps, salt)
        spec = CopySpec(create=create, if_exists=if_exists, **fields, **options)
        return run(
            spec, (self.table._link, target._link), map, changed=(target._link,), far=target._connection
        )

    def move(
        self,
        to: "Table | str | None" = None,
        *,
        map: Mapper | None = None,
        steps: str = "",
        salt: str | None = None,
        create: bool = False,
        all: bool = False,
        **options: Unpack[WriteJobOptions],
    ) -> Result:
        """Copy the items without replacing any, then delete them. A whole table needs `all=True`."""
        target, fields = self._to(to, steps, salt)
        spec = MoveSpec(create=create, all=all, **fields, **options)
        return run(spec, (self.table._link, target._link), map, far=target._connection)

    def update(
        self,
        *,
        set: Mapping[str, Any] | None = None,
        remove: Sequence[str] = (),
        map: Mapper | None = None,
        steps: str = "",
        salt: str | None = None,
        all: bool = False,
        **options: Unpack[WriteJobOptions],
    ) -> Result:
        """Change the items in place. `set` and `remove` name top-level attributes."""
        values = {name: checked_python(value) for name, value in (set or {}).items()}
        edits = (
            *(
                StepSpec("set", f"{quote_name(name)}={literal_text(v) or value_text(v)}")
                for name, v in values.items()
            ),
            *(
                StepSpec("remove", quote_name(name))
                for name in ([remove] if isinstance(remove, str) else remove)
            ),
        )
        spec = UpdateSpec(
            steps=edits + parse_steps(steps), salt=salt, force=True, all=all, **self._fields, **options
        )
        return run(spec, (self.table._link,), map)

    def delete(self, *, all: bool = False, **options: Unpack[WriteJobOptions]) -> Result:
        """Delete the items, keeping a backup. A whole table needs `all=True`."""
        return run(DeleteSpec(force=True, all=all, **self._fields, **options), (self.table._link,))
