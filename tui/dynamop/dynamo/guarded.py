"""Writes of one item that never silently replace someone else's."""

from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from dynamop.dynamo.refusals import ConditionFailed
from dynamop.dynamo.table import Table
from dynamop.model.filters.expression import Expressions
from dynamop.model.filters.tree import Condition, all_of, term
from dynamop.model.keys import Key, encode_key
from dynamop.model.values import Item, Value, changed_names, same_item

_MOST_COMPARED = 140  # Attributes, at two operators each, within DynamoDB's 300.


class Outcome(NamedTuple):
    applied: bool
    found: Item | None  # The item that was there, whether it was replaced or left alone.


def members(expressions: Expressions) -> bytes:
    """The expressions as JSON members, to splice into a request."""
    return orjson.dumps(expressions.request())[1:-1]


class _Template:
    """Expressions for all items with the same attribute names, as building them costs more than a write.

    A value such as {"old": NAME} stands for that attribute of the item so named in `members`.
    """

    def __init__(self, expressions: Expressions) -> None:
        request = expressions.request()
        self._values: dict[str, Value] = request.pop("ExpressionAttributeValues", {})
        self._slots = [
            (mark, kind, name)
            for mark, value in self._values.items()
            for kind, name in value.items()
            if kind in ("old", "new")
        ]
        self._rest = orjson.dumps(request)[1:-1]

    def members(self, **items: Item) -> bytes:
        values = self._values | {mark: items[kind][name] for mark, kind, name in self._slots}
        return (
            b'%b,"ExpressionAttributeValues":%b' % (self._rest, orjson.dumps(values))
            if values
            else self._rest
        )


def _as_read(name: str) -> Condition:
    return term("=", name, {"old": name})


@lru_cache(1000)
def _expecting(key_names: tuple[str, ...], names: tuple[str, ...]) -> _Template:
    """That there is an item with these attributes as they were read or, without any, no item."""
    tests = [
        term("attribute_exists" if names else "attribute_not_exists", key_names[0]),
        *[_as_read(name) for name in names if name not in key_names][:_MOST_COMPARED],
    ]
    return _Template(Expressions().add("ConditionExpression", all_of(tests)))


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
    condition = _expecting(table.schema.key_names, tuple(expected or ())).members(old=expected or {})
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


class Patch(NamedTuple):
    old: Item  # The attributes that change, and those that they were worked out from, as they were read.
    new: Item  # The attributes to set.
    removed: tuple[str, ...]
    absent: tuple[str, ...]  # What must still be missing.

    def applied_to(self, item: Item) -> Item:
        return {name: value for name, value in item.items() if name not in self.removed} | self.new


def patch_between(old: Item, new: Item, inputs: Sequence[str] = ()) -> Patch:
    """`inputs` are attributes that the change depends on."""
    changed = changed_names(old, new)
    watched = dict.fromkeys((*changed, *inputs))
    return Patch(
        {name: old[name] for name in watched if name in old},
        {name: new[name] for name in changed if name in new},
        tuple(name for name in changed if name not in new),
        tuple(name for name in watched if name not in old),
    )


class Patcher:
    """Sets only the attributes that differ, on condition of their old values and of `guard`."""

    def __init__(self, table: Table, guard: Condition | None) -> None:
        self._table, self._guard = table, guard or term("attribute_exists", table.schema.key_names[0])
        self._template = lru_cache(1000)(self._new_template)

    def _new_template(self, *names: tuple[str, ...]) -> _Template:
        (old, new, removed, absent), expressions = names, Expressions()
        clauses = {
            "SET": [f"{expressions.name(name)}={expressions.value({'new': name})}" for name in new],
            "REMOVE": list(map(expressions.name, removed)),
        }
        text = " ".join(f"{verb} {','.join(parts)}" for verb, parts in clauses.items() if parts)
        tests = [self._guard, *map(_as_read, old), *(term("attribute_not_exists", name) for name in absent)]
        return _Template(
            expressions.add_text("UpdateExpression", text).add("ConditionExpression", all_of(tests))
        )

    async def apply(self, key: Key, patch: Patch, backed_up: bytes) -> bytes | None:
        """Returns the item as it was just before, if it was changed."""
        fields = self._template(*map(tuple, patch)).members(old=patch.old, new=patch.new)
        try:
            found = await self._table.write_one("UpdateItem", key, b'"Key":%b,%b' % (encode_key(key), fields))
        except ConditionFailed as failure:
            now = failure.current
            if not (failure.after_lost_reply and now and same_item(patch.applied_to(now), now)):
                return None
            return orjson.dumps({name: now[name] for name in now if name not in patch.absent} | patch.old)
        return found or backed_up


def patched(item: Item, old: Item, new: Item) -> Item:
    """`item` with the changes that lead from `old` to `new`."""
    return patch_between(old, new).applied_to(item)
