"""Listing and describing tables."""

from typing import TYPE_CHECKING, Any

import msgspec
import orjson
from msgspec import Struct

from dynamop.dynamo.refusals import Invalid, NoSuchTable
from dynamop.model.errors import DynamopError
from dynamop.model.schema import Capacity, Index, KeyAttribute, Schema

if TYPE_CHECKING:  # It loads botocore, which a job without a table does not need.
    from dynamop.dynamo.transport import Transport

NEW_ON_DEMAND_TABLE = Capacity(read=12_000, write=4_000)


class _Names(Struct):
    TableNames: list[str]
    LastEvaluatedTableName: str | None = None


class _Described(Struct):
    Table: dict[str, Any]


class _TimeToLive(Struct):
    TimeToLiveDescription: dict[str, Any]


async def list_tables(transport: "Transport") -> list[str]:
    names: list[str] = []
    request: dict[str, str] = {}
    while True:
        reply = await transport.call("ListTables", orjson.dumps(request), msgspec.json.Decoder(_Names).decode)
        names += reply.TableNames
        if not reply.LastEvaluatedTableName:
            return names
        request = {"ExclusiveStartTableName": reply.LastEvaluatedTableName}


async def describe_table(transport: "Transport", name: str) -> Schema:
    try:
        request = orjson.dumps({"TableName": name})
        reply = await transport.call("DescribeTable", request, msgspec.json.Decoder(_Described).decode, name)
    except (Invalid, orjson.JSONEncodeError) as error:
        raise NoSuchTable(
            f"Cannot open {name}", "that is not a valid table name", "Check the spelling"
        ) from error
    return _schema(reply.Table)


async def ttl_attribute(transport: "Transport", name: str) -> str | None:
    """None when TTL is off, or when the caller may not ask: no job depends on it."""
    request, decode = orjson.dumps({"TableName": name}), msgspec.json.Decoder(_TimeToLive).decode
    try:
        ttl = (await transport.call("DescribeTimeToLive", request, decode, name)).TimeToLiveDescription
    except DynamopError:
        return None
    return ttl.get("AttributeName") if ttl.get("TimeToLiveStatus") in ("ENABLED", "ENABLING") else None


def _capacity(part: dict[str, Any]) -> Capacity:
    def units(kind: str, unknown: float) -> float:
        if provisioned := part.get("ProvisionedThroughput", {}).get(f"{kind}CapacityUnits"):
            return float(provisioned)
        warm = part.get("WarmThroughput", {}).get(f"{kind}UnitsPerSecond") or unknown
        cap = part.get("OnDemandThroughput", {}).get(f"Max{kind}RequestUnits", -1)
        return float(min(warm, cap) if cap > 0 else warm)

    return Capacity(units("Read", NEW_ON_DEMAND_TABLE.read), units("Write", NEW_ON_DEMAND_TABLE.write))


def _schema(table: dict[str, Any]) -> Schema:
    types = {entry["AttributeName"]: entry["AttributeType"] for entry in table["AttributeDefinitions"]}

    def index(part: dict[str, Any], is_global: bool = False) -> Index:
        keys = [
            KeyAttribute(key["AttributeName"], types[key["AttributeName"]], key["KeyType"] == "RANGE")
            for key in part["KeySchema"]
        ]
        projection = part.get("Projection", {})
        return Index(
            name=part.get("IndexName"),
            partition=tuple(key for key in keys if not key.is_sort),
            sort=tuple(key for key in keys if key.is_sort),
            capacity=_capacity(part if is_global else table),
            is_global=is_global,
            projection=projection.get("ProjectionType", "ALL"),
            included=tuple(projection.get("NonKeyAttributes", ())),
            item_count=part.get("ItemCount", 0),
            size_bytes=part.get("TableSizeBytes") or part.get("IndexSizeBytes", 0),
        )

    stream = table.get("StreamSpecification", {})
    return Schema(
        name=table["TableName"],
        arn=table.get("TableArn", ""),
        identity=table.get("TableId") or f"{table.get('TableArn')}@{table.get('CreationDateTime')}",
        status=table.get("TableStatus", "ACTIVE"),
        on_demand=not table.get("ProvisionedThroughput", {}).get("WriteCapacityUnits"),
        primary=index(table),
        indexes=(
            *(index(part, is_global=True) for part in table.get("GlobalSecondaryIndexes", ())),
            *(index(part) for part in table.get("LocalSecondaryIndexes", ())),
        ),
        stream=stream.get("StreamViewType") if stream.get("StreamEnabled") else None,
        replicas=tuple(replica["RegionName"] for replica in table.get("Replicas", ())),
        created=float(table.get("CreationDateTime", 0)),
        deletion_protection=table.get("DeletionProtectionEnabled", False),
    )
