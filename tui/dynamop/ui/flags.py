"""Each flag as a dialog's field. A message that names the flag names the field instead."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from dynamop.engine.specs.command_line import respelt
from dynamop.engine.specs.kinds import IfExists
from dynamop.files.formats import INPUT_FORMATS, OUTPUT_FORMATS


class Flag(NamedTuple):
    label: str
    hint: str = ""
    choices: Sequence[str] = ()  # The first stands for leaving the flag out.


SWITCH = ("no", "yes")
FLAGS = {
    "input": Flag("File", "a file, a folder or an s3:// address"),
    "output": Flag("File", "a file or an s3:// address"),
    "job_file": Flag("File", "as saved by Ctrl-S in a job's dialog"),
    "table": Flag("Table"),
    "to": Flag("To", "a table"),
    "b": Flag("With", "dynamodb:TABLE, or a file"),
    "key": Flag("Key", "such as id, or customer,placed:N"),
    "create": Flag("Create", choices=SWITCH),
    "if_exists": Flag("If exists", choices=("default", *get_args(IfExists))),
    "steps": Flag("Steps", """such as --set "state='done'" --drop ssn --fake email=email"""),
    "format": Flag("Format", choices=("from the file's name", *OUTPUT_FORMATS)),
    "columns": Flag("Columns", "all; or name them, such as id,total"),
    "input_format": Flag("Input format", choices=("from the file", *INPUT_FORMATS)),
    "type": Flag("Types", "of a sheet's columns, such as zip=S, total=N"),
    "encoding": Flag("Encoding", "UTF-8 or UTF-16; or name one, such as cp1252"),
    "delimiter": Flag("Delimiter", "from the file"),
    "decimal": Flag("Decimal", choices=("from the file", "point", "comma")),
    "header_line": Flag("Header line", "from the file; or a number"),
    "sheet": Flag("Sheet", "of a workbook that has several"),
    "record": Flag("Record", "the XML element that holds one item"),
    "to_profile": Flag("To profile", "this one"),
    "to_region": Flag("To region", "this one"),
    "to_endpoint_url": Flag("To endpoint", "this one"),
    "exec": Flag("Command"),
    "concurrency": Flag("Concurrency", "10 commands at once"),
    "continue_": Flag("Continue", choices=SWITCH),
    "dry_run": Flag("Dry run", choices=SWITCH),
    "rate": Flag("Rate", "default; or 500 items a second, 200cu, 80%, max"),
    "cluster": Flag("Cluster", "none; or local, or a Dask scheduler's address"),
    "shared": Flag("Shared", "a folder that all the cluster's workers reach"),
}
_IN_QUERY = {"pk": "the partition key", "sk": "the sort key", "index": "the index", "filter": "the filter"}


def _field(name: str, value: str) -> str | None:
    if not (flag := FLAGS.get(name) or FLAGS.get(f"{name}_")):
        return _IN_QUERY[name] + f" {value}".rstrip() if name in _IN_QUERY else None
    value = "yes" if flag.choices == SWITCH else value
    return f"{flag.label}: {value}" if value else flag.label


def in_screen_words(message: object) -> str:
    return respelt(str(message), _field)
