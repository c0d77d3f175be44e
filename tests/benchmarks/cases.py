"""What is timed. Every command runs with default settings, and is checked for every item."""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    ours: str
    peer: str | None
    check: str  # The output file, or the server's counter, that must account for every item.
    goal: float | None = 1
    prepare: str | None = None  # Run before each of our runs, untimed.


class Group(NamedTuple):
    name: str
    items: int
    server: str
    cases: list[Case]
    most_runs: int = 99


NODE_EXPORT = "node_peer export source out.jsonl"
NODE_IMPORT = "node_peer import target in.jsonl"
DELETE = "dynamop delete -t source --all --force"
INPUTS = {
    "in.jsonl": "dynamop export -t source -o in.jsonl",
    "changed.jsonl": "dynamop export -t source -o changed.jsonl --set \"status='new'\"",
    "in.json": "dynamop export -t source -o in.json --format json",
    "in.csv": "dynamop export -t source -o in.csv",
    "in.parquet": "dynamop export -t source -o in.parquet",
    "typed.jsonl": "dynamop export -t source -o typed.jsonl --format dynamodb",
    "flat.csv": "dynamop export -t source -o flat.csv --columns pk,sk,status,created,email,note",
}

EXPORT = Case("Export, JSON lines", "dynamop export -t source -o out.jsonl", NODE_EXPORT, "out.jsonl")
IMPORT = Case("Import, JSON lines", "dynamop import -t target -i in.jsonl", NODE_IMPORT, "distinct_puts")
DELETE_ALL = Case("Delete all", DELETE, "node_peer delete source", "distinct_deletes")
THREE = [EXPORT, IMPORT, DELETE_ALL]


def _export(name, flags, output="out.jsonl", peer=NODE_EXPORT, goal=1):
    return Case(name, f"dynamop export -t source -o {output} {flags}", peer, "out.*", goal)


def _api(code):
    return f"python -c 'import dynamop; {code}'"


API_EXPORT = _api('dynamop.table("source").select().export("out.jsonl")')
API_ITERATE = _api('print(sum(1 for _ in dynamop.table("source").select()))') + " >out.count"

GROUPS = [
    Group(
        "goals",
        200_000,
        "",
        [
            EXPORT._replace(goal=3),
            _export("Export, typed", "--format dynamodb", goal=6),
            IMPORT._replace(goal=2.5),
            DELETE_ALL._replace(goal=2),
            Case(
                "Import, CSV",
                "dynamop import -t target -i flat.csv",
                "boto3_peer import target flat.csv",
                "distinct_puts",
                8,
            ),
            _export("Export, CSV", "", "out.csv"),
            _export("Export, Parquet", "", "out.parquet"),
        ],
    ),
    Group(
        "conditional",
        20_000,
        "",
        [
            Case(
                "Delete with a filter",
                "dynamop delete -t source --filter 'attribute_exists(created)' --force",
                "boto3_peer delete source",
                "distinct_deletes",
                goal=8,
            ),
            Case(
                "Update, forced",
                "dynamop update -t source --set \"status='x'\" --all --force",
                "boto3_peer delete source",
                "distinct_*",
            ),
        ],
        most_runs=1,
    ),
    Group(
        "jobs",
        200_000,
        "",
        [
            _export("Export, JSON array", "--format json", "out.json", "node_peer export source out.json"),
            Case(
                "Import, JSON array",
                "dynamop import -t target -i in.json",
                "node_peer import target in.json",
                "distinct_puts",
            ),
            Case(
                "Export piped to import",
                "dynamop export -t source | dynamop import -t target",
                "node_peer export source /dev/stdout | node_peer import target /dev/stdin",
                "distinct_puts",
            ),
            Case(
                "Import over items, no backup",
                "dynamop import -t source -i in.jsonl --no-backup",
                NODE_IMPORT,
                "distinct_puts",
            ),
            Case(
                "Import over items, with backup",
                "dynamop import -t source -i changed.jsonl",
                NODE_IMPORT,
                "distinct_*",
                None,
            ),
            Case("Undo a delete", "dynamop undo last --force", None, "distinct_puts", None, prepare=DELETE),
            Case(
                "Count",
                "dynamop count -t source >out.count",
                "boto3_peer count source >out.count",
                "out.count",
            ),
            Case("Import, Parquet", "dynamop import -t target -i in.parquet", NODE_IMPORT, "distinct_puts"),
            Case(
                "Import, CSV with nested values",
                "dynamop import -t target -i in.csv",
                NODE_IMPORT,
                "distinct_puts",
            ),
            Case(
                "Copy",
                "dynamop copy -t source --to target",
                f"{NODE_EXPORT} && node_peer import target out.jsonl",
                "distinct_puts",
                3,
            ),
            _export(
                "Export with --python", "--python 'item[\"x\"] = 1; return item'", peer=EXPORT.ours, goal=0.5
            ),
            _export("Export with --script", "--script 'item.x = 1; return item'", peer=EXPORT.ours, goal=0.5),
            Case(
                "Export by the API",
                API_EXPORT,
                EXPORT.ours,
                "out.jsonl",
                0.8,
            ),
        ],
        most_runs=1,
    ),
    Group(
        "exec",
        3000,
        "",
        [
            Case(
                "A command for each item",
                "dynamop exec -i in.jsonl --exec 'echo $sk' >out.txt",
                "seq 3000 | xargs -P10 -n1 bash -c 'echo $0' >out.txt",
                "out.txt",
            )
        ],
    ),
    Group("small-items", 200_000, "--shape small", THREE, 1),
    Group(
        "wide-items",
        100_000,
        "--shape wide",
        [
            *THREE,
            _export("Export, CSV", "", "out.csv"),
            Case("Import, typed", "dynamop import -t target -i typed.jsonl", NODE_IMPORT, "distinct_puts"),
            Case("Export by the API", API_EXPORT, NODE_EXPORT, "out.jsonl"),
            Case("Iterate by the API", API_ITERATE, NODE_EXPORT, "out.*"),
        ],
        1,
    ),
    Group("large-items", 10_000, "--shape large", THREE, 1),
    Group("1-ms", 200_000, "--latency-ms 1", THREE, 1),
    Group("80-ms", 200_000, "--latency-ms 80", THREE, 1),
    Group("tiny", 100, "", THREE),
    Group(
        "millions",
        2_000_000,
        "",
        [
            *THREE,
            Case(
                "Export to a slow reader",
                "dynamop export -t source | (sleep 10; cat >out.jsonl)",
                None,
                "out.jsonl",
                None,
            ),
        ],
        most_runs=1,
    ),
]
