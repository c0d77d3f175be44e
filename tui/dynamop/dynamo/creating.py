"""Making a table, on demand, with the keys and indexes of a schema."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import orjson

from dynamop.dynamo.metadata import describe_table
from dynamop.dynamo.refusals import NoSuchTable, TableExists
from dynamop.dynamo.table import Table
from dynamop.model.errors import DynamopError
from dynamop.model.keys import Key
from dynamop.model.schema import Index, Schema

_SECONDS_TO_BECOME_ACTIVE = 900


class _Created(msgspec.Struct):
    TableDescription: dict[str, Any]


def _definition(schema: Schema) -> dict[str, Any]:
    def key_schema(index: Index) -> list[dict[str, str]]:
        return [
            {"AttributeName": key.name, "KeyType": "RANGE" if key.is_sort else "HASH"} for key in index.keys
        ]

    def secondary(index: Index) -> dict[str, Any]:
        included = {"NonKeyAttributes": index.included} if index.included else {}
        projection = {"ProjectionType": index.projection} | included
        return {"IndexName": index.name, "KeySchema": key_schema(index), "Projection": projection}

    types = {key.name: key.type for index in (schema.primary, *schema.indexes) for key in index.keys}
    request = {
        "TableName": schema.name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": key_schema(schema.primary),
        "AttributeDefinitions": [
            {"AttributeName": name, "AttributeType": kind} for name, kind in types.items()
        ],
        "GlobalSecondaryIndexes": [secondary(index) for index in schema.indexes if index.is_global],
        "LocalSecondaryIndexes": [secondary(index) for index in schema.indexes if not index.is_global],
    }
    return {name: value for name, value in request.items() if value}


async def once_active(table: Table) -> Schema:
    for _ in range(_SECONDS_TO_BECOME_ACTIVE):
        with suppress(NoSuchTable):  # A new table may not be visible at once.
            schema = await describe_table(table.transport, table.name)
            if schema.status != "CREATING":
                return schema
        await asyncio.sleep(1)
    raise DynamopError(f"Cannot write {table.name}", "it is still being created", "Resume the job later")


class PlannedTable(Table):
    """Stands for a table that does not exist yet, and is empty until it is made."""

    is_made = False

    async def is_empty(self) -> bool:
        return not self.is_made or await super().is_empty()

    async def get_many(self, keys: Sequence[Key]) -> dict[Key, bytes]:
        return await super().get_many(keys) if self.is_made else {}

    async def create(self) -> None:
        request, decode = orjson.dumps(_definition(self.schema)), msgspec.json.Decoder(_Created).decode
        with suppress(TableExists):  # That may be our own request, whose reply was lost.
            await self.transport.call("CreateTable", request, decode, self.name, self.usage)
        made = await once_active(self)
        if made.primary.keys != self.schema.primary.keys or not await super().is_empty():
            raise DynamopError(
                f"Cannot create {self.name}", "someone else has just made it", "Check it, and run this again"
            )
        self.schema, self.is_made = made, True
