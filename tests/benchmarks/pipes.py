"""Times pipe against pandas and DuckDB: python -m tests.benchmarks.pipes

The load into PostgreSQL needs a server's URL in DYNAMOP_TEST_POSTGRES, and makes and drops two tables there.
"""

import argparse
import os
import shlex
import tempfile
from pathlib import Path

import duckdb
import psycopg

from tests.benchmarks.harness import Server

# A page at a time, so that its memory is flat too.
PANDAS = """
import json, os, boto3, pandas, sqlalchemy
engine = sqlalchemy.create_engine(os.environ["PG"].replace("postgresql:", "postgresql+psycopg:"))
table, request = boto3.resource("dynamodb").Table("source"), {}
def cell(value):
    return json.dumps(value, default=str) if isinstance(value, (dict, list, set)) else value
while True:
    page = table.scan(**request)
    rows = [{name: cell(value) for name, value in item.items()} for item in page["Items"]]
    pandas.DataFrame(rows).to_sql("benchmark_peer", engine, if_exists="append", index=False)
    if "LastEvaluatedKey" not in page:
        break
    request["ExclusiveStartKey"] = page["LastEvaluatedKey"]
"""
# The rows of each shape, and its query.
SHAPES = {
    "filtered": (
        "range AS id, hash(range) % 1000 AS shop, md5(range::VARCHAR) AS note, range % 9973 / 4 AS total",
        "SELECT id, shop, upper(note) AS note, total * 2 AS total FROM t WHERE shop % 10 <> 0",
    ),
    "nested and sorted": (
        """range AS id, TIMESTAMP '2026-01-01' + to_seconds(hash(range) % 31536000) AS seen,
        'user-' || hash(range, 1) % 50000 AS who, (range % 99991 / 100)::DECIMAL(12,2) AS price,
        [range % 7, range % 11] AS tags, {'x': range % 640, 'y': nullif(range % 480, 0)} AS place""",
        "SELECT *, date_trunc('day', seen) AS day FROM t WHERE price > 500 ORDER BY who, seen",
    ),
    "wide": (
        ", ".join(["range AS id", *(f"'v' || hash(range, {n}) % 50 AS c{n}" for n in range(60))]),
        "SELECT * FROM t WHERE c1 <> 'v3'",
    ),
}


def report(name, ours, peer, peer_name):
    for who, timing in (("dynamop", ours), (peer_name, peer)):
        print(
            f"{name}, {who}: {timing.seconds:.1f} s, {timing.cpu_seconds:.1f} CPU, {timing.megabytes:.0f} MB"
        )
    print(f"{name}: dynamop takes {ours.seconds / peer.seconds:.2f} of the time", flush=True)


def postgres(server, url, items):
    server.environment["PG"] = url
    drop = "DROP TABLE IF EXISTS benchmark_ours, benchmark_peer"
    with psycopg.connect(url, autocommit=True) as link:
        link.execute(drop)
        ours = server.time("dynamop pipe -i dynamodb:source -o '${env:PG}' --table benchmark_ours")
        peer = server.time(f"python -c {shlex.quote(PANDAS)}")
        for table in ("benchmark_ours", "benchmark_peer"):
            assert link.execute(f"SELECT count(*) FROM {table}").fetchone() == (items,)
        link.execute(drop)
    report(f"{items:,} items to PostgreSQL", ours, peer, "boto3 and pandas")


def parquet(server, rows, shape):
    columns, query = SHAPES[shape]
    rows //= 8 if shape == "wide" else 1
    duckdb.sql(f"SELECT {columns} FROM range({rows})").to_parquet(str(server.folder / "t.parquet"))
    server.reset()
    copy = f"CREATE VIEW t AS FROM 't.parquet'; COPY ({query}) TO 'out-peer.parquet'"
    ours = server.time(f"dynamop pipe -i t.parquet --sql {shlex.quote(query)} -o out.parquet")
    peer = server.time("python -c " + shlex.quote(f"import duckdb; duckdb.execute({copy!r})"))
    sums = [f"SELECT count(*), sum(id) FROM '{path}'" for path in server.folder.glob("out*.parquet")]
    assert duckdb.sql(sums[0]).fetchall() == duckdb.sql(sums[1]).fetchall()
    report(f"{rows:,} rows of Parquet, {shape}", ours, peer, "DuckDB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1_000_000, help="for PostgreSQL; 0 skips it")
    parser.add_argument("--rows", type=int, default=30_000_000, help="for Parquet; 0 skips it")
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"--items {asked.items or 1}", Path(folder), Path(folder)) as server,
    ):
        for shape in SHAPES if asked.rows else ():
            parquet(server, asked.rows, shape)
        if asked.items:
            postgres(server, os.environ["DYNAMOP_TEST_POSTGRES"], asked.items)
