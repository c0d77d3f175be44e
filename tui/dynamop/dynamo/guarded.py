"""Writes of one item that never silently replace someone else's."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import orjson

from dynamop.dynamo.refusals import ConditionFailed
from dynamop.dynamo.table import Table
from dynamop.model.filters.expression import Expressions
from dynamop.model.filters.tree import Condition, all_of, term
from dynamop.model.keys import Key, encode_key
from dynamop.model.values import Item, changed_names, same_item, same_value

_MOST_COMPARED = 140  # Attributes, at two operators each, within DynamoDB's 300.


class Outcome(NamedTuple):
    applied: bool
    found: Item | None  # The item that was there, whether it was replaced or left alone.


def members(expressions: Expressions) -> bytes:
    """The expressions as JSON members, to splice into a request."""
    return orjson.dumps(expressions.request())[1:-1]


def _holds(name: str, item: Item) -> Condition:
    return term("=", name, item[name]) if name in item else term("attribute_not_exists", name)


async def delete_if(table: Table, key: Key, condition: bytes, backed_up: bytes) -> bytes | None:
    """Delete an item while `condition`, from `members`, holds. Returns the item if it was deleted."""
    try:
        return (
            await table.write_one("DeleteItem", key, b'"Key":%b,%b' % (encode_key(key), condition))
            or backed_up
        )
    except ConditionFailed as failure:
        return backed_up if failure.after_lost_reply and failure.current is None else None


async def _write_over(table: Table, key: Key, expected: Item | None, wanted: Item | None) -> Outcome:
    names = table.schema.key_names
    tests: list[Condition] = [
        term("attribute_not_exists" if expected is None else "attribute_exists", names[0])
    ]
    if expected is not None:
        tests += [_holds(name, expected) for name in expected if name not in names][:_MOST_COMPARED]
    condition = members(Expressions().add("ConditionExpression", all_of(tests)))
    try:
        if wanted is None:
            old = await table.write_one("DeleteItem", key, b'"Key":%b,%b' % (encode_key(key), condition))
        else:
            old = await table.write_one("PutItem", key, b'"Item":%b,%b' % (orjson.dumps(wanted), condition))
    except ConditionFailed as failure:
        if failure.after_lost_reply and same_item(failure.current, wanted):
            return Outcome(True, expected)
        return Outcome(False, failure.current)
    found = orjson.loads(old) if old else expected
    # A repeated write whose condition still held finds our own first one.
    return Outcome(True, expected if same_item(found, wanted) else found)


async def swap(
    table: Table,
    key: Key,
    expected: Item | None,
    wanted: Item | None,
    keep: Callable[[Item | None], Awaitable[None]],
) -> Outcome:
    """Replace `expected` with `wanted`, where None is no item.

    No condition can notice an added attribute. So when what was replaced turns out to differ, it is
    given to `keep` to be made durable, and then put back.
    """
    outcome = await _write_over(table, key, expected, wanted)
    if not outcome.applied or same_item(outcome.found, expected):
        return outcome
    await keep(outcome.found)
    await _write_over(table, key, wanted, outcome.found)
    return Outcome(False, outcome.found)


async def patch(table: Table, key: Key, old: Item, new: Item, guard: Condition | None = None) -> Outcome:
    """Set only the attributes that differ, on condition of their old values and of `guard`."""
    changed = changed_names(old, new)
    expressions = Expressions()
    sets = [f"{expressions.name(name)}={expressions.value(new[name])}" for name in changed if name in new]
    removes = [expressions.name(name) for name in changed if name not in new]
    clauses = (f"{verb} {','.join(parts)}" for verb, parts in (("SET", sets), ("REMOVE", removes)) if parts)
    expressions.add_text("UpdateExpression", " ".join(clauses))
    tests = [guard or term("attribute_exists", table.schema.key_names[0])]
    expressions.add("ConditionExpression", all_of([*tests, *(_holds(name, old) for name in changed)]))
    try:
        found = await table.write_one(
            "UpdateItem", key, b'"Key":%b,%b' % (encode_key(key), members(expressions))
        )
    except ConditionFailed as failure:
        now = failure.current
        if (
            failure.after_lost_reply
            and now
            and all(same_value(now.get(name), new.get(name)) for name in changed)
        ):
            return Outcome(True, patched(now, new, old))
        return Outcome(False, now)
    return Outcome(True, orjson.loads(found) if found else old)


def patched(item: Item, old: Item, new: Item) -> Item:
    """`item` with the changes that lead from `old` to `new`."""
    changed = changed_names(old, new)
    kept = {name: value for name, value in item.items() if name not in changed}
    return kept | {name: new[name] for name in changed if name in new}
