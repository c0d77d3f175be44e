"""Changes as PartiQL statements: 25 to a request, each with its own condition and result."""

import base64
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import msgspec
import orjson
from msgspec import Raw, Struct

from dynamop.dynamo.refusals import Attempts, Denied, NoSuchTable
from dynamop.dynamo.table import MeteredReply, Table, reply_decoder
from dynamop.dynamo.writing.carrier import Failed, Reply, Surprised, Unfit, Unprocessed, tested_names
from dynamop.model.changes import Change, Scope, differing, patched, same_bytes
from dynamop.model.errors import DynamopError
from dynamop.model.usage import SingleCause
from dynamop.model.values import split_attributes

_OPERATION = "BatchExecuteStatement"
_MOST_CHARACTERS = 8192
_MOST_TESTED = 140  # At two operators each, within DynamoDB's 300.
_THROTTLES = {"ThrottlingError", "ProvisionedThroughputExceeded", "RequestLimitExceeded"}
_INVALID = {"ValidationError", "ItemCollectionSizeLimitExceeded"}
_CONDITION_FAILED = "ConditionalCheckFailed"
_PROBE_TRIES = 3  # An endpoint without statements may answer HTTP 500, which looks as if it would pass.
_NO_ITEM = Raw()


class _Error(Struct, gc=False):
    Code: str = ""
    Message: str = ""
    Item: Raw = _NO_ITEM


class _Response(Struct, gc=False):
    Error: _Error | None = None
    Item: Raw = _NO_ITEM


class _BatchReply(MeteredReply):
    Responses: list[_Response]


_decode = reply_decoder(_BatchReply)


class _Template(NamedTuple):
    """A statement for all items with the same attribute names."""

    opening: bytes  # Its JSON, up to the first parameter.
    new_names: tuple[str, ...]  # The parameters: these attributes of the new item,
    old_names: tuple[str, ...]  # and then these of the old.


def _quoted(name: str, quote: str = '"') -> str:
    return quote + name.replace(quote, quote * 2) + quote


def _template(text: str, new_names: tuple[str, ...], old_names: tuple[str, ...]) -> _Template | None:
    if len(text.encode()) > _MOST_CHARACTERS:
        return None
    on_failure = b'"ReturnValuesOnConditionCheckFailure":"ALL_OLD",' if old_names else b""
    return _Template(
        b'{"Statement":%b,%b"Parameters":[' % (orjson.dumps(text), on_failure), new_names, old_names
    )


def _item(raw: Raw) -> bytes | None:
    return bytes(raw) if len(raw) > len(b"null") else None


class Statements:
    def __init__(self, table: Table, scope: Scope) -> None:
        self._table, self._scope = table, scope
        self._insert, self._alter = lru_cache(1000)(self._new_insert), lru_cache(1000)(self._new_alter)

    def _new_insert(self, names: tuple[str, ...]) -> _Template | None:
        pairs = ",".join(_quoted(name, "'") + ":?" for name in names)
        return _template(f"INSERT INTO {_quoted(self._table.name)} VALUE {{{pairs}}}", names, ())

    def _new_alter(
        self, old: tuple[str, ...], to_set: tuple[str, ...] = (), to_remove: tuple[str, ...] = ()
    ) -> _Template | None:
        """An UPDATE or, with nothing to set or remove, a DELETE."""
        table, key_names = _quoted(self._table.name), self._table.schema.key_names
        tested = [*key_names, *tested_names(self._scope, key_names, old, to_set + to_remove, _MOST_TESTED)]
        tests = " AND ".join(_quoted(name) + ("=?" if name in old else " IS MISSING") for name in tested)
        clauses = [f"SET {_quoted(name)}=?" for name in to_set] + [f"REMOVE {_quoted(n)}" for n in to_remove]
        action = f"UPDATE {table} {' '.join(clauses)}" if clauses else f"DELETE FROM {table}"
        compared = tuple(name for name in tested if name in old)
        return _template(f"{action} WHERE {tests} RETURNING ALL OLD *", to_set, compared)

    def _statement(self, change: Change) -> bytes | None:
        """None if it would be too long."""
        if change.old is None:
            new = split_attributes(change.new or b"")
            template = self._insert(tuple(new))
            return template and b"%b%b]}" % (template.opening, b",".join(new.values()))
        old = split_attributes(change.old)
        if change.new is None:
            template = self._alter(tuple(old))
            return template and b"%b%b]}" % (
                template.opening,
                b",".join(map(old.__getitem__, template.old_names)),
            )
        new = split_attributes(change.new)
        written = differing(old, new)
        if old.keys() <= new.keys():
            template = self._alter(tuple(old), written)
        else:
            to_set, to_remove = (
                tuple(n for n in written if (n in new) == is_set) for is_set in (True, False)
            )
            template = self._alter(tuple(old), to_set, to_remove)
        if template is None:
            return None
        values = [*map(new.__getitem__, template.new_names), *map(old.__getitem__, template.old_names)]
        return b"%b%b]}" % (template.opening, b",".join(values))

    async def send(self, changes: Sequence[Change], attempts: Attempts) -> dict[int, Reply]:
        statements = list(map(self._statement, changes))
        if None in statements:
            too_long, later = Unfit("its statement is too long"), Unprocessed()
            return {at: later if statement else too_long for at, statement in enumerate(statements)}

        def decode(body: bytes) -> _BatchReply:
            if len((reply := _decode(body)).Responses) != len(changes):
                raise msgspec.DecodeError("each statement has a response")
            return reply

        fields = b'"Statements":[%b]' % b",".join(statements)  # type: ignore[arg-type]
        batch = await self._table.write(_OPERATION, fields, decode, changes, attempts)
        replies: dict[int, Reply] = {}
        for at, response in enumerate(batch.Responses):
            change = changes[at]
            if response.Error:
                replies[at] = self._error_reply(response.Error, attempts)
            elif change.old is not None and bytes(response.Item) != change.old:
                found = _item(response.Item)
                if found is None and change.new is None:
                    replies[at] = Failed(None)  # Deleting what is not there succeeds.
                elif found and not same_bytes(found, change.old):
                    replies[at] = Surprised(found, change.new and patched(found, change.old, change.new))
        if any(
            response.Error.Code in _THROTTLES for at in replies if (response := batch.Responses[at]).Error
        ):
            self._table.was_throttled()
        return replies

    def _error_reply(self, error: _Error, attempts: Attempts) -> Reply:
        if error.Code in (_CONDITION_FAILED, "DuplicateItem"):
            current = _item(error.Item)
            return Failed(current, is_known=current is not None)  # DynamoDB Local never returns the item.
        if error.Code in _INVALID or error.Code == "AccessDenied":
            return Unfit(error.Message or error.Code, is_denied=error.Code == "AccessDenied")
        if error.Code == "ResourceNotFound":
            attempts.may_have_applied = True  # The other statements, that is.
            raise NoSuchTable(f"Cannot write {self._table.name}", "it is gone", "Check the table")
        if error.Code not in _THROTTLES:
            self._table.usage.retried += 1
        return Unprocessed(may_have_applied=error.Code not in (*_THROTTLES, "TransactionConflict"))

    async def obstacle(self) -> SingleCause | None:
        """Why statements cannot be used here. The test is of a random key, and so changes nothing."""
        table, number = self._table, str(secrets.randbits(120))
        if table.transport.endpoint.at_aws:
            return None
        texts = {"S": number, "N": number, "B": base64.b64encode(number.encode()).decode()}
        key = {part.name: {part.type: texts[part.type]} for part in table.schema.primary.keys}
        change = Change(None, orjson.dumps(key | {f"a{number}": {"N": number}}), orjson.dumps(key))
        body = b'{"Statements":[%b]}' % (self._statement(change) or b"")
        with suppress(DynamopError):
            for _ in range(_PROBE_TRIES):
                try:
                    reply = await table.transport.call(
                        _OPERATION, body, _decode, table.name, attempts=Attempts(most_lost=_PROBE_TRIES)
                    )
                except Denied:
                    return "denied"
                codes = [response.Error and response.Error.Code for response in reply.Responses]
                if codes in ([_CONDITION_FAILED], ["AccessDenied"]):
                    return None if codes == [_CONDITION_FAILED] else "denied"
        return "endpoint"
