"""Listing and describing tables."""

import re
from typing import TYPE_CHECKING, Any

import msgspec
import orjson
from msgspec import Struct
from msgspec.structs import replace

from dynamop.dynamo.refusals import Attempts, Denied, Invalid, NoSuchGlobalTable, NoSuchTable
from dynamop.model.errors import DynamopError
from dynamop.model.identity import TABLE_NAME, bare_name, parse_arn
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


class _GlobalTable(Struct):
    GlobalTableDescription: dict[str, Any]


class _Backups(Struct):
    ContinuousBackupsDescription: dict[str, Any]


async def list_tables(transport: "Transport") -> list[str]:
    names: list[str] = []
    request: dict[str, str] = {}
    while True:
        reply = await transport.call("ListTables", orjson.dumps(request), msgspec.json.Decoder(_Names).decode)
        names += reply.TableNames
        if not reply.LastEvaluatedTableName:
            return names
        request = {"ExclusiveStartTableName": reply.LastEvaluatedTableName}


async def describe_table(transport: "Transport", name: str, attempts: Attempts | None = None) -> Schema:
    """`name` may be an ARN."""
    attempts, decode = attempts or Attempts(), msgspec.json.Decoder(_Described).decode
    try:
        request = orjson.dumps({"TableName": name})
        reply = await transport.call("DescribeTable", request, decode, name, attempts=attempts)
    except (Invalid, orjson.JSONEncodeError) as error:
        if re.fullmatch(TABLE_NAME, bare_name(name)):
            raise
        raise NoSuchTable(
            f"Cannot open {name}", "that is not a valid table name or ARN", "Check the spelling"
        ) from error
    schema = _schema(name, reply.Table)
    if parse_arn(name) and schema.arn != name:  # An emulator may go by the ARN's last part alone.
        raise NoSuchTable(f"Cannot open {name}", f"the endpoint answered with {schema.arn}", "Check the ARN")
    assert attempts.signer
    transport.described[attempts.signer.access_key, name] = schema.full_identity
    return schema


async def is_in_own_account(transport: "Transport", schema: Schema) -> bool:
    """Whether the table's bare name leads to it too."""
    if schema.name == schema.bare_name:
        return True
    try:
        return (await describe_table(transport, schema.bare_name)).full_identity == schema.full_identity
    except (NoSuchTable, Denied):
        return False


async def with_2017_replicas(transport: "Transport", schema: Schema) -> Schema:
    """DescribeTable leaves out the replicas of a global table of the 2017 version."""
    arn = parse_arn(schema.arn)
    if not arn or schema.replicas or schema.stream != "NEW_AND_OLD_IMAGES":  # That version needs this stream.
        return schema
    request, decode = orjson.dumps({"GlobalTableName": arn.name}), msgspec.json.Decoder(_GlobalTable).decode
    try:
        if not await is_in_own_account(transport, schema):  # The call takes no ARN.
            return replace(schema, may_have_replicas=True)
        reply = await transport.call("DescribeGlobalTable", request, decode, arn.name, attempts=Attempts(2))
    except NoSuchGlobalTable:
        return schema
    except DynamopError as error:  # Emulators lack the call, and have no global tables.
        return replace(schema, may_have_replicas=isinstance(error, Denied) or transport.endpoint.at_aws)
    regions = [replica["RegionName"] for replica in reply.GlobalTableDescription.get("ReplicationGroup", ())]
    others = tuple(region for region in regions if region != arn.region) if arn.region in regions else ()
    return replace(schema, replicas=others, replica_arns=tuple(str(arn._replace(region=it)) for it in others))


async def has_point_in_time_recovery(transport: "Transport", name: str) -> bool | None:
    """None when the caller may not ask, or the endpoint does not say: no job depends on it."""
    request, decode = orjson.dumps({"TableName": name}), msgspec.json.Decoder(_Backups).decode
    try:
        reply = await transport.call("DescribeContinuousBackups", request, decode, name, attempts=Attempts(2))
    except DynamopError:
        return None
    recovery = reply.ContinuousBackupsDescription.get("PointInTimeRecoveryDescription", {})
    return bool(recovery.get("PointInTimeRecoveryStatus") == "ENABLED")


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


def _schema(name: str, table: dict[str, Any]) -> Schema:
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
    arn, replicas = parse_arn(table.get("TableArn", "")), table.get("Replicas", ())
    return Schema(
        name=name,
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
        replicas=tuple(replica["RegionName"] for replica in replicas),
        replica_arns=tuple(
            it.get("ReplicaArn") or str(arn._replace(region=it["RegionName"])) for it in replicas if arn
        ),
        kms_key=table.get("SSEDescription", {}).get("KMSMasterKeyArn"),
        created=float(table.get("CreationDateTime", 0)),
        deletion_protection=table.get("DeletionProtectionEnabled", False),
    )
