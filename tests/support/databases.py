"""Real databases, read with their own drivers so that they can judge dynamop.

PostgreSQL is the server that the URL in DYNAMOP_TEST_POSTGRES names. Its tests are skipped without one.
"""

import contextlib
import os
import sqlite3
import uuid
from decimal import Decimal
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest

from dynamop.engine.specs.kinds import PipeSpec, SinkSpec, SourceSpec
from tests.support.tables import Typed

POSTGRES_URL = os.environ.get("DYNAMOP_TEST_POSTGRES")
ENDLESS = "SELECT sum(a.range * b.range) FROM range(100000000) a, range(100000) b"
AWKWARD = [
    {
        "id": "007",
        "whole": 1234567890123456789,
        "price": Decimal("0.1234567890123456789012345"),
        "far": Decimal("1E-130"),
        "text": "tab\t line\n back\\slash \\N 'q' 東京",
        "flag": True,
        "blob": Typed(B="AAH/"),
        "tags": Typed(SS=["a", "b"]),
        "numbers": Typed(NS=["1", "12345678901234567890123"]),
        "nested": {"list": [1, None, {"deep": Decimal("1.00000000000000000001")}], "$ss": "x"},
        "mixed": "12",
    },
    {"id": "b", "whole": -1, "price": Decimal("8.5"), "far": Decimal("9" * 38), "text": "", "mixed": 12},
    {"id": "c", "flag": False, "nested": [], "blob": Typed(B="")},
]


class Database:
    def __init__(self, kind, address, connect):
        self.kind, self.address, self._connect = kind, address, connect

    def run(self, *statements):
        """The last statement's rows."""
        with contextlib.closing(self._connect()) as link:
            for statement in statements:
                result = link.execute(statement)
            return result.fetchall() if result.description else None

    def names(self, table):
        with contextlib.closing(self._connect()) as link:
            return [column[0] for column in link.execute(f"SELECT * FROM {table}").description]

    def sink(self, table="t", **options):
        return SinkSpec(self.address, table=table, **options)

    def source(self, query=None, **options):
        return SourceSpec(self.address, query=query, **({} if query else {"table": "t"}) | options)


@contextlib.contextmanager
def opened(kind):
    if kind == "sqlite":
        yield Database(kind, "sqlite:the.db", lambda: sqlite3.connect("the.db", isolation_level=None))
    elif kind == "duck":
        yield Database(kind, "duck:the.duckdb", lambda: duckdb.connect("the.duckdb"))
    else:
        if not POSTGRES_URL:
            pytest.skip("DYNAMOP_TEST_POSTGRES is not set")
        assert urlsplit(POSTGRES_URL).hostname in ("127.0.0.1", "localhost")
        schema = f"test_{uuid.uuid4().hex[:8]}"
        url = f"{POSTGRES_URL}?options=-csearch_path%3D{schema}"
        database = Database(kind, url, lambda: psycopg.connect(url, autocommit=True))
        database.run(f"CREATE SCHEMA {schema}")
        try:
            yield database
        finally:
            database.run(f"DROP SCHEMA {schema} CASCADE")


def pipe(sources, sinks="out.jsonl", **options):
    """Each end is a spec, an address, or a list of those."""

    def ends(given, kind):
        listed = given if isinstance(given, list) else [given]
        return tuple(kind(end) if isinstance(end, str) else end for end in listed)

    return PipeSpec(sources=ends(sources, SourceSpec), sinks=ends(sinks, SinkSpec), **options)
