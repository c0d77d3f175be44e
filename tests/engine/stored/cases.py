"""What is recorded from a release: how it left each job, and what finishing that job must give.

Table A holds ITEMS and table B is empty. `in.jsonl` and `in.csv` hold NEW.
"""

import shlex
import signal
from typing import NamedTuple

ITEMS = [{"pk": "p", "n": n, "v": n} for n in range(12)]
NEW = [{"pk": "p", "n": n, "v": -n - 1} for n in range(6, 18)]
ADDED = [item | {"v": item["v"] + 100} for item in ITEMS]
IMPORTED = ITEMS[:6] + NEW
REKEYED = [item | {"pk": "q"} for item in ITEMS]
A, B, BUCKET = "stored-table-a", "stored-table-b", "stored-bucket"


class Command(NamedTuple):
    """With `signal`, it is sent once the nth call of `operation` has been carried out."""

    line: str
    signal: int | None = None
    operation: str = ""
    nth: int = 1

    @property
    def arguments(self):
        return [word.replace("@A", A).replace("@B", B) for word in shlex.split(self.line)]


class Case(NamedTuple):
    commands: list[Command]
    a: list = ITEMS  # What the tables hold once the last job is finished.
    b: list = []
    output: str | None = None  # A file that then holds `written`.
    written: list = ITEMS
    undone: tuple | None = None  # What the tables hold once that job is undone too.


def stopped(line, operation="Query", nth=2):
    return Command(f"{line} --rate 8", signal.SIGINT, operation, nth)


def killed(line, operation, nth):
    return Command(f"{line} --rate 8", signal.SIGKILL, operation, nth)


def _export(output, flags="", end=stopped):
    return Case([end(f"export -t @A --pk p -o {output} {flags}", "Query", 3)], output=output)


def _pipe(output, flags=""):
    return Case([stopped(f"pipe -i dynamodb:@A --pk p {flags} -o {output}", nth=3)], output=output)


_IMPORT, _DELETE = "import -t @A -i in.jsonl", "delete -t @A --pk p --force"
_UPDATE = "update -t @A --pk p --compute v=v+100 --force"
_MOVE, _REKEY = "move -t @A --pk p --to @B --force", "move -t @A --pk p --to @A --set \"pk='q'\" --force"
_START = (ITEMS, [])

CASES = {
    "export-jsonl": _export("out.jsonl"),
    "export-json": _export("out.json", "--format json"),
    "export-typed-gz": _export("out.jsonl.gz", "--format dynamodb"),
    "export-csv": _export("out.csv", "--columns pk,n,v"),
    "export-xlsx": _export("out.xlsx"),
    "export-parquet": _export("out.parquet"),
    "export-parts": _export("out/"),
    "export-s3": _export(f"s3://{BUCKET}/out.jsonl"),
    "export-killed": _export("out.jsonl", end=killed),
    "export-parts-killed": _export("out/", "--format csv", end=killed),
    "export-now": _export("out.jsonl", "--filter 'v < now()'"),
    "transform": Case(
        [Command("transform -i in.csv -o out.jsonl --limit 7")], output="out.jsonl", written=NEW
    ),
    "transform-in-place": Case(
        [Command("transform -i in.jsonl -o in.jsonl --remove v --limit 7")],
        output="in.jsonl",
        written=[{"pk": "p", "n": item["n"]} for item in NEW],
    ),
    "filter": Case(
        [Command("filter -i in.jsonl -o out.jsonl --python 'item[\"n\"] > 6' --limit 7")],
        output="out.jsonl",
        written=NEW[1:],
    ),
    "exec": Case(
        [Command("exec -t @A --pk p --exec 'echo \"$DYNAMOP_ITEM\" >> out.jsonl' --limit 7")],
        output="out.jsonl",
    ),
    "diff": Case(
        [stopped("diff in.jsonl dynamodb:@B -o out.jsonl", "Scan", 1)],
        output="out.jsonl",
        written=[{"diff": "missing", "key": {"pk": "p", "n": it["n"]}, "a": it} for it in NEW],
    ),
    "import": Case([stopped(_IMPORT, "BatchWriteItem")], IMPORTED, undone=_START),
    "import-killed": Case([killed(_IMPORT, "BatchWriteItem", 5)], IMPORTED, undone=_START),
    "import-csv-empty": Case([stopped("import -t @B -i in.csv", "BatchWriteItem")], b=NEW, undone=_START),
    "import-merge": Case([Command(f"{_IMPORT} --if-exists merge --limit 7")], IMPORTED, undone=_START),
    "import-skip-no-backup": Case(
        [killed("import -t @B -i in.jsonl --if-exists fail --no-backup", "PutItem", 5)], b=NEW
    ),
    "import-done": Case([Command(_IMPORT)], IMPORTED, undone=_START),
    "delete": Case([stopped(_DELETE, "BatchWriteItem")], [], undone=_START),
    "delete-killed": Case([killed(f"{_DELETE} --filter 'v >= 0'", "DeleteItem", 5)], [], undone=_START),
    "delete-done": Case([Command(_DELETE)], [], undone=_START),
    "update": Case([stopped(_UPDATE, "UpdateItem")], ADDED, undone=_START),
    "update-killed": Case([killed(_UPDATE, "UpdateItem", 5)], ADDED, undone=_START),
    "copy": Case([stopped("copy -t @A --pk p --to @B", "BatchWriteItem")], b=ITEMS, undone=_START),
    "move": Case([stopped(_MOVE, "DeleteItem")], [], ITEMS, undone=_START),
    "move-killed": Case([killed(_MOVE, "PutItem", 5)], [], ITEMS, undone=_START),
    "move-in-one-table": Case([killed(_REKEY, "DeleteItem", 5)], REKEYED, undone=_START),
    "undo": Case([Command(_DELETE), stopped("undo 1 --force", "PutItem")], undone=([], [])),
    "undo-of-move": Case([Command(_MOVE), stopped("undo 1 --force", "DeleteItem")], undone=([], ITEMS)),
    "undo-of-move-done": Case([Command(_MOVE), Command("undo 1 --force")], undone=([], ITEMS)),
    "undo-in-one-table": Case(
        [Command(_REKEY), killed("undo 1 --force", "PutItem", 3)], undone=(REKEYED, [])
    ),
    "pipe-sqlite": _pipe("out.db"),
    "pipe-sql": _pipe("out.parquet", "--alias t --sql 'FROM t'"),
    "pipe-outputs": Case(
        [
            stopped(
                "pipe -i in.csv -i dynamodb:@A --pk p --sk '< 6' -o checksum:sum.txt -o - -o dynamodb:@B"
                " -o out.jsonl -o out.csv",
                "BatchWriteItem",
                4,
            )
        ],
        b=IMPORTED,
        output="out.jsonl",
        written=IMPORTED,
        undone=_START,
    ),
    "pipe-state": Case(
        [stopped("pipe -i dynamodb:@A --pk p --cursor v --state state.json -o out.db", nth=3)],
        output="out.db",
    ),
    "cluster": Case(
        [stopped("copy -t @A --to @B --cluster local --workers 1", "BatchWriteItem")], b=ITEMS, undone=_START
    ),
    "saved-job": Case(
        [
            Command(
                "pipe -i in.jsonl --cursor n --state state.json -o out.db --key pk,n --export-job job.yaml"
            ),
            Command("run job.yaml"),
        ],
        output="out.db",
        written=NEW,
    ),
}
