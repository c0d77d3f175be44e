"""Specs: what a job is asked to do, as plain data. Each field is the flag of the same name."""

from typing import Literal

from msgspec import Struct

from dynamop.files.options import ReadOptions, WriteOptions
from dynamop.model.connection import Connection
from dynamop.model.selection import Selection

IfExists = Literal["replace", "merge", "skip", "fail"]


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
    cluster: str | None = None  # A Dask scheduler's address, or "local".
    workers: int | None = None  # Of a local cluster.
    shared: str | None = None  # A folder that every worker reaches, for backups and rejects.
    connection: Connection = Connection()

    @property
    def command(self) -> str:
        return str(self.__struct_config__.tag)


class StepSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """One step's flag and its value, such as `rename` and `old:new`."""

    name: str
    argument: str


class SteppedSpec(Spec, frozen=True, kw_only=True):
    steps: tuple[StepSpec, ...] = ()  # In the order in which they apply.
    salt: str | None = None  # A secret, which is never shown.


class TwoEndedSpec(SteppedSpec, frozen=True, kw_only=True):
    """How the second table is reached, where that differs from the first."""

    to_profile: str | None = None
    to_region: str | None = None
    to_endpoint_url: str | None = None

    @property
    def to_connection(self) -> Connection:
        """Another profile brings its own endpoint."""
        own = self.connection
        endpoint = self.to_endpoint_url or (None if self.to_profile else own.endpoint_url)
        return Connection(
            self.to_profile or own.profile,
            self.to_region or own.region,
            endpoint,
            own.read_only,
        )


class CountSpec(Spec, frozen=True):
    table: str
    selection: Selection = Selection()


class ExportSpec(SteppedSpec, frozen=True):
    table: str
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()  # Keys as JSON, in place of a selection.
    output: str = "-"
    writing: WriteOptions = WriteOptions()


class ImportSpec(SteppedSpec, frozen=True):
    table: str
    input: str = "-"
    reading: ReadOptions = ReadOptions()
    if_exists: IfExists | None = None  # Replace, unless that would drop attributes.
    create: bool = False
    key: str | None = None  # Of a table to create: pk[:TYPE][,sk[:TYPE]].
    dry_run: bool = False
    no_backup: bool = False


class ReviewedSpec(SteppedSpec, frozen=True):
    """A change to items where they are, which a person approves page by page unless it is forced."""

    table: str
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()
    input: str | None = None  # Keys or whole items, in place of a selection.
    reading: ReadOptions = ReadOptions()
    all: bool = False
    force: bool = False
    dry_run: bool = False
    no_backup: bool = False
    no_count: bool = False
    page_size: int | None = None


class DeleteSpec(ReviewedSpec, frozen=True):
    """It refuses steps."""

    format: Literal["full", "keys", "count", "silent"] | None = None


class UpdateSpec(ReviewedSpec, frozen=True):
    """`--set` and `--remove` are steps like any other."""


class TransformSpec(SteppedSpec, frozen=True):
    input: str = "-"
    reading: ReadOptions = ReadOptions()
    output: str = "-"
    writing: WriteOptions = WriteOptions()


class FilterSpec(TransformSpec, frozen=True):
    """Its scripts say whether to keep an item."""


class TransferSpec(TwoEndedSpec, frozen=True):
    table: str
    to: str
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()
    create: bool = False
    key: str | None = None
    force: bool = False
    dry_run: bool = False
    no_backup: bool = False


class CopySpec(TransferSpec, frozen=True):
    if_exists: IfExists | None = None  # Replace; inside one table, fail.


class MoveSpec(TransferSpec, frozen=True):
    all: bool = False


class DiffSpec(TwoEndedSpec, frozen=True):
    a: str  # A file, or dynamodb:TABLE.
    b: str
    key: str | None = None
    reading: ReadOptions = ReadOptions()
    output: str = "-"
    writing: WriteOptions = WriteOptions()


class ExecSpec(Spec, frozen=True):
    exec: str
    table: str | None = None
    selection: Selection = Selection()
    item_key: tuple[str, ...] = ()
    input: str | None = None
    reading: ReadOptions = ReadOptions()
    concurrency: int = 10
    retries: int = 0
    continue_: bool = False
    timeout: float | None = None
    dry_run: bool = False
    err_log_path: str | None = None
    output_log_path: str | None = None


class SourceSpec(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One -i of a pipe, and the flags after it."""

    input: str
    alias: str | None = None
    query: str | None = None
    table: str | None = None
    selection: Selection = Selection()
    reading: ReadOptions = ReadOptions()


class SinkSpec(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One -o of a pipe, and the flags after it."""

    output: str
    table: str | None = None
    key: str | None = None
    strategy: str | None = None
    create: bool = False
    writing: WriteOptions = WriteOptions()


class PipeSpec(TwoEndedSpec, frozen=True):
    sources: tuple[SourceSpec, ...] = ()
    sql: str | None = None
    duck_init: tuple[str, ...] = ()
    sinks: tuple[SinkSpec, ...] = ()
    cursor: str | None = None
    state: str | None = None
    overlap: str | None = None
    force: bool = False
    dry_run: bool = False
    no_backup: bool = False


class UndoSpec(Spec, frozen=True):
    job: int


class EditSpec(Spec, frozen=True):
    """One item changed on the screen. Both are typed JSON, and a new item has no `old`."""

    table: str
    new: str
    old: str | None = None


TABLE_PREFIX = "dynamodb:"
PATH_FIELDS = ("input", "output", "a", "b", "err_log_path", "output_log_path", "transform", "shared")

AnySpec = (
    CountSpec
    | ExportSpec
    | ImportSpec
    | DeleteSpec
    | TransformSpec
    | FilterSpec
    | CopySpec
    | MoveSpec
    | UpdateSpec
    | DiffSpec
    | ExecSpec
    | PipeSpec
    | UndoSpec
    | EditSpec
)
