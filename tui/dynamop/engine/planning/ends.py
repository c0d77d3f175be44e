"""A pipe's ends, and the combinations of them that are refused before any is opened."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dynamop.engine.databases.base import Database
from dynamop.engine.sources.sql.results import SavedSource
from dynamop.engine.specs.addresses import MEMORY, Address
from dynamop.engine.specs.command_line import arguments
from dynamop.engine.specs.kinds import PipeSpec, SinkSpec, SourceSpec
from dynamop.engine.specs.steps import SALTED
from dynamop.files.io.paths import full_path, is_among_inputs, is_same_file
from dynamop.files.options import WriteOptions
from dynamop.model.errors import DynamopError, UsageError

if TYPE_CHECKING:
    from dynamop.dynamo.table import Table


@dataclass
class Inlet:
    spec: SourceSpec
    address: Address
    table: "Table | None" = None
    name: str = ""  # For titles.
    stem: str = ""  # Its table's or file's own name: the default for an alias, and for a table to write.
    may_be_blank: bool = False  # It is a pipe or an empty file, as a command that failed would leave.
    columnar: SavedSource | None = None  # The source as a Parquet or Arrow file, if it is one.


@dataclass
class Outlet:
    spec: SinkSpec
    address: Address
    table: "Table | None" = None

    @property
    def options(self) -> WriteOptions:
        return replace(self.spec.writing, format=self.spec.writing.format or self.address.format)


def check_flags(end: SourceSpec | SinkSpec, name: str, *unused: str) -> None:
    """Refuse flags that this kind of end would ignore."""
    bare = type(end)("-")
    given = arguments(replace(bare, **{field: getattr(end, field) for field in unused}))[2:]
    if given:
        next_step = "Put each flag after the -i or -o that it is for"
        flag = "--table" if given[0] == "-t" else given[0]
        raise UsageError(f"Cannot use {flag} with {name}", "it has no use for it", next_step)


def open_database(address: Address, spec: PipeSpec, folder: str, writes: bool) -> Database:
    if address.rest == MEMORY and writes and not spec.duck_init:
        raise UsageError(f"Cannot write {address.kind}:", "it names no file", f"Write {address.kind}:PATH")
    if address.kind in ("duck", "sqlite") and address.rest != MEMORY:
        there = os.path.dirname(address.rest) if writes else address.rest
        if not os.path.exists(there):
            raise DynamopError(f"Cannot open {address.rest}", "no such file or directory", "Check the path")
    if address.kind == "duck":
        from dynamop.engine.databases.duck import Duck

        return Duck(address.rest, writes, spec.duck_init, folder)
    from dynamop.engine.databases.relational import Relational

    return Relational(address, writes)


def _refusal(cause: str, next_step: str) -> UsageError:
    return UsageError("Cannot run the pipe", cause, next_step)


def check_ends(spec: PipeSpec, inlets: list[Inlet], outlets: list[Outlet], folder: str) -> None:
    sources, outputs = [it.address for it in inlets], [it.address for it in outlets]
    tables = [outlet.spec for outlet in outlets if outlet.address.kind == "dynamodb"]
    if not (sources or spec.sql):
        raise _refusal("it has no source", "Give one with -i")
    if Address("dynamodb", "") in sources + outputs:
        raise _refusal("dynamodb: names no table", "Write dynamodb:TABLE")
    if len(tables) > 2 or sum(table.create for table in tables) > 1:
        raise _refusal("a job can back up two DynamoDB tables, and create one", "Run it once for each")
    if spec.duck_init and not (spec.sql or any(end.kind == "duck" for end in sources + outputs)):
        raise _refusal("--duck-init is for --sql and duck:", "Leave it out")
    _check_files(spec, sources, outputs, folder)


def _check_files(spec: PipeSpec, sources: list[Address], outputs: list[Address], folder: str) -> None:
    reads = [end.rest for end in sources if end.kind == "file"]
    reads += [end.rest for end in sources + outputs if end.kind in ("sqlite", "duck")]
    writes = [end.rest or "-" for end in outputs if end.kind in ("file", "checksum")]
    writes = [full_path(path, folder) for path in (*writes, spec.state) if path]
    if reads.count("-") > 1:
        raise _refusal("stdin can be read only once", "Name a file")
    if len(set(map(os.path.realpath, writes))) < len(writes):
        raise _refusal("two outputs are the same file", "Give each its own")
    for path in set(writes) - {"-"}:
        if any(is_same_file(source, path) or is_among_inputs(source, path) for source in reads):
            raise _refusal("an output is one of the inputs", "Write somewhere else, or use dynamop transform")


def check_cursor(spec: PipeSpec) -> None:
    if bool(spec.cursor) != bool(spec.state):
        raise _refusal("--cursor and --state go together", "Give both")
    if spec.overlap and not spec.cursor:
        raise _refusal("--overlap is for --cursor", "Leave it out")
    if spec.cursor and (not spec.sources or (spec.sources[1:] and not spec.sql)):
        raise _refusal("--cursor follows one source", "Run a job for each")
    has_salt = spec.salt or os.environ.get("DYNAMOP_SALT")
    if spec.cursor and not has_salt and any(step.name in SALTED for step in spec.steps):
        cause = "each run of --cursor would give the same value another hash or fake"
        raise _refusal(cause, "Export DYNAMOP_SALT, and keep it the same for every run")
