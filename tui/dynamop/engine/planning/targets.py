"""The table that a job writes to: where it is, and making it if it is missing."""

import asyncio
import re
from typing import Any

from msgspec.structs import replace

from dynamop.dynamo.creating import PlannedTable, once_active
from dynamop.dynamo.metadata import NEW_ON_DEMAND_TABLE
from dynamop.dynamo.refusals import NoSuchTable
from dynamop.dynamo.table import Table
from dynamop.engine.pipeline.page import Page
from dynamop.engine.pipeline.parts import Sink
from dynamop.engine.pipeline.run import Run
from dynamop.engine.planning.plan import NOT_YET_MADE, Plan
from dynamop.engine.sources.spread import spread_records
from dynamop.engine.specs.kinds import TwoEndedSpec
from dynamop.files.records import Reader
from dynamop.model.connection import Connection
from dynamop.model.errors import BadItem, UsageError
from dynamop.model.schema import Index, KeyAttribute, Schema


def parse_keys(text: str) -> tuple[KeyAttribute, ...]:
    keys: list[KeyAttribute] = []
    for position, part in enumerate(text.split(",")):
        match = re.fullmatch(r"\s*([^:]*[^:\s])\s*(?::\s*([SNBsnb])\s*)?", part)
        if not match or position > 1 or match[1] in (key.name for key in keys):
            raise UsageError(
                f"Cannot use --key {text}",
                "it is not one or two different names, each perhaps with the type S, N or B",
                "Write it as in --key id, or --key customer:S,number:N",
            )
        keys.append(KeyAttribute(match[1], (match[2] or "S").upper(), is_sort=position == 1))
    return tuple(keys)


async def target_connection(plan: Plan) -> Connection:
    """The second table's connection, which the job then stores in full so that it resumes anywhere."""
    spec = plan.spec
    assert isinstance(spec, TwoEndedSpec)
    target_at = plan.supplied.target_at or spec.to_connection
    if target_at == spec.connection and plan.next_workspace is plan.workspace:
        return target_at
    resolved = (await plan.next_workspace.connect(target_at)).endpoint.resolved
    if plan.supplied.target_at:  # The flags cannot say all that a caller's session does.
        plan.pipeline.source.can_resume &= resolved == plan.tables[0].transport.endpoint.resolved
    plan.spec = replace(spec, to_region=resolved.region, to_endpoint_url=resolved.endpoint_url)
    plan.facts.append(
        ("Target", ", ".join(filter(None, (resolved.profile, resolved.region, resolved.endpoint_url))))
    )
    return target_at


def _schema_to_make(name: str, keys: tuple[KeyAttribute, ...], like: Schema | None) -> Schema:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{3,255}", name):
        raise UsageError(
            f"Cannot create {name}",
            "that is not a valid table name",
            "Use 3 to 255 letters, digits, _ - and .",
        )
    if keys:
        indexes = [Index(None, keys[:1], keys[1:], NEW_ON_DEMAND_TABLE)]
    elif like:
        indexes = [
            replace(index, capacity=NEW_ON_DEMAND_TABLE, item_count=0, size_bytes=0)
            for index in (like.primary, *like.indexes)
        ]
    else:
        raise UsageError(f"Cannot create {name}", "its key is not known", "Add --key pk[:TYPE][,sk[:TYPE]]")
    return Schema(name, "", NOT_YET_MADE, "PLANNED", True, indexes[0], tuple(indexes[1:]))


async def open_target(
    plan: Plan, name: str, connection: Connection, create: bool, key: str | None, like: Schema | None = None
) -> Table:
    """With `create`, a missing table gets the keys that `key` names, or else is made like `like`."""
    if key and not create:
        raise UsageError(
            "Cannot use --key", "it describes a table to create", "Add --create, or leave it out"
        )
    keys = parse_keys(key) if key else ()
    try:
        table = await plan.open_table(name, connection)
    except NoSuchTable as error:
        if not create:
            error.next_step += ", or add --create"
            raise
        transport = await plan.next_workspace.connect(connection)
        table = plan.adopt(PlannedTable(transport, _schema_to_make(name, keys, like)), connection)
        schema = table.schema
        indexes = "".join(f"; index {index.name}" for index in schema.indexes)
        plan.facts.append(
            ("Creates", f"{name}, on demand: {', '.join(map(str, schema.primary.keys))}{indexes}")
        )
    if keys and [key.name for key in keys] != list(table.schema.key_names):
        cause = f"it exists, with the key {', '.join(map(str, table.schema.primary.keys))}"
        raise UsageError(f"Cannot create {name}", cause, "Choose another name, or leave out --key")
    if create and not getattr(plan.spec, "dry_run", False):
        plan.pipeline.sinks.append(_Create(plan, table))
    return table


class _Create(Sink):
    """Makes the table for the first item that fits it, so a job that is refused before that leaves none.

    It stays when the job resumes, as the checkpoint's marks go by position.
    """

    opens_once = True

    def __init__(self, plan: Plan, table: Table) -> None:
        self._table, self._subject = table, next(reversed(plan.identities))
        self._making: asyncio.Task[None] | None = None

    async def open(self, run: Run, saved: Any) -> None:
        self._run = run
        if run.folder.record.spec.cluster or not isinstance(self._table, PlannedTable):
            await self._make_once()  # A cluster's tasks need it to be there.

    async def write(self, page: Page) -> None:
        if self._making or any(not _misfit(self._table, item) for item in page.items):
            await self._make_once()

    async def close(self, complete: bool) -> None:
        if complete and not self._run.checkpoint.counts.rejected:  # There was nothing to write.
            await self._make_once()

    def _make_once(self) -> "asyncio.Task[None]":
        self._making = self._making or asyncio.create_task(self._make())
        return self._making

    async def _make(self) -> None:
        table, folder = self._table, self._run.folder
        if isinstance(table, PlannedTable):
            await table.create()
        elif table.schema.status == "CREATING":
            table.schema = await once_active(table)
        record, identity = folder.record, table.schema.identity
        known = {
            field: replace(changed, identity=identity)
            for field in ("changed", "also_changed")
            if (changed := getattr(record, field)) and changed.identity == NOT_YET_MADE
        }
        folder.save_record(replace(record, identities=record.identities | {self._subject: identity}, **known))


def _misfit(table: Table, item: bytes) -> str | None:
    try:
        table.keys.checked(item)
    except BadItem as error:
        return str(error)
    return None


def fit_records_to_table(plan: Plan, reader: Reader, table: Table) -> None:
    """For a job whose one source is this reader, and whose one output is this table."""
    if plan.spec.limit is None and not plan.has_steps:
        plan.pipeline.source = spread_records(reader, plan.cursor, table)
    # A table's key can never change, so none is made that would refuse every record.
    is_new = table.schema.identity == NOT_YET_MADE
    if is_new and plan.sample and all(_misfit(table, item) for item in plan.sample):
        cause = f"no record at the start of the input fits that key: {_misfit(table, plan.sample[0])}"
        raise UsageError(f"Will not create {table.name}", cause, "Correct --key, giving a type as in id:N")
