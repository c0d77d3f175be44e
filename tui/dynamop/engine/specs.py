"""Specs: what a job is asked to do, as plain data. Each field is the flag of the same name."""

from typing import Literal

from msgspec import Struct

from dynamop.files.options import ReadOptions, WriteOptions
from dynamop.model.connection import Connection
from dynamop.model.selection import Selection


class Spec(
    Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="command",
    tag=lambda name: name.removesuffix("Spec").lower(),
):
    rate: str | None = None
    limit: int | None = None
    start_key: str | None = None
    connection: Connection = Connection()

    @property
    def command(self) -> str:
        return str(self.__struct_config__.tag)


class StepSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """One step's flag and its value, such as `rename` and `old:new`."""

    name: str
    argument: str


class CountSpec(Spec, frozen=True):
    table: str
    selection: Selection = Selection()


class ExportSpec(Spec, frozen=True):
    table: str
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()  # Keys as JSON, in place of a selection.
    output: str = "-"
    writing: WriteOptions = WriteOptions()


class ImportSpec(Spec, frozen=True):
    table: str
    input: str = "-"
    reading: ReadOptions = ReadOptions()
    if_exists: Literal["replace", "skip", "fail"] = "replace"
    dry_run: bool = False
    no_backup: bool = False


class DeleteSpec(Spec, frozen=True):
    table: str
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()
    input: str | None = None
    reading: ReadOptions = ReadOptions()
    all: bool = False
    force: bool = False
    dry_run: bool = False
    no_backup: bool = False
    no_count: bool = False
    page_size: int | None = None
    format: Literal["full", "keys", "count", "silent"] | None = None


class UndoSpec(Spec, frozen=True):
    job: int


class EditSpec(Spec, frozen=True):
    """One item changed on the screen. Both are typed JSON, and a new item has no `old`."""

    table: str
    new: str
    old: str | None = None


AnySpec = CountSpec | ExportSpec | ImportSpec | DeleteSpec | UndoSpec | EditSpec
