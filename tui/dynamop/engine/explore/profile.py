"""What a table holds, going by a sample from all over it."""

import asyncio
import heapq
import re
from collections import Counter
from dataclasses import dataclass, field

import orjson

from dynamop.dynamo.table import Table
from dynamop.model.plain import value_text
from dynamop.model.values import item_size, type_of

_SEGMENTS, _ITEMS_PER_SEGMENT = 8, 250


@dataclass
class AttributeProfile:
    types: Counter[str] = field(default_factory=Counter)
    values: Counter[str] = field(default_factory=Counter)  # Of the scalar ones, as JSON.
    prefixes: Counter[str] = field(default_factory=Counter)  # ORDER#… or PROFILE, as single-table keys have.


@dataclass
class TableProfile:
    items: int = 0
    is_whole_table: bool = True
    total_bytes: int = 0
    attributes: dict[str, AttributeProfile] = field(default_factory=dict)
    largest_items: list[tuple[int, str]] = field(default_factory=list)  # Bytes, and the key.
    partition_items: Counter[str] = field(default_factory=Counter)
    partition_bytes: Counter[str] = field(default_factory=Counter)


async def profile_table(table: Table) -> TableProfile:
    request = {"TableName": table.name, "TotalSegments": _SEGMENTS, "Limit": _ITEMS_PER_SEGMENT}
    replies = await asyncio.gather(*(table.read_page(request | {"Segment": n}) for n in range(_SEGMENTS)))
    items = [bytes(item) for reply in replies for item in reply.Items]
    profile = await asyncio.to_thread(_summarise, items, table.schema.key_names)
    profile.is_whole_table = not any(reply.LastEvaluatedKey for reply in replies)
    return profile


def _summarise(items: list[bytes], key_names: tuple[str, ...]) -> TableProfile:
    profile, sizes = TableProfile(len(items)), []
    profile.attributes = {name: AttributeProfile() for name in key_names}
    for item in map(orjson.loads, items):
        size, key = item_size(item), [value_text(item[name]) for name in key_names]
        sizes.append((size, " ".join(key)))
        profile.total_bytes += size
        profile.partition_items[key[0]] += 1
        profile.partition_bytes[key[0]] += size
        for name, value in item.items():
            attribute = profile.attributes.setdefault(name, AttributeProfile())
            attribute.types[type_of(value)] += 1
            if type_of(value) in ("S", "N", "BOOL", "NULL"):
                attribute.values[value_text(value)] += 1
            if shape := re.match(r"[A-Za-z_]{1,24}[#:|]|[A-Z_]{1,24}$", value.get("S", "")):
                attribute.prefixes[shape[0] + "…" * (shape[0] != value["S"])] += 1
    profile.largest_items = heapq.nlargest(5, sizes)
    ranked = sorted(
        profile.attributes.items(), key=lambda pair: (pair[0] not in key_names, -pair[1].types.total())
    )
    profile.attributes = dict(ranked)
    return profile
