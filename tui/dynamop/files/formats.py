"""The formats, and which one a name or a flag picks."""

from dynamop.files.options import ReadOptions, WriteOptions
from dynamop.files.records import Reader
from dynamop.model.errors import UsageError
from dynamop.model.schema import Schema

INPUT_FORMATS = ("jsonl", "json", "dynamodb")
OUTPUT_FORMATS = ("jsonl", "json", "dynamodb")


def _known(name: str, formats: tuple[str, ...]) -> str:
    if name not in formats:
        raise UsageError(
            f"Cannot use the format {name}", "there is none", f"Choose from {', '.join(formats)}"
        )
    return name


def output_format(path: str, options: WriteOptions) -> str:
    return _known(options.format or "jsonl", OUTPUT_FORMATS)


def open_reader(path: str, options: ReadOptions, schema: Schema | None) -> Reader:
    """`schema` is the table that the records are meant for, if there is one. Blocks."""
    from dynamop.files.input import Input
    from dynamop.files.json_reader import JsonReader

    _known(options.input_format or "jsonl", INPUT_FORMATS)
    return JsonReader(Input(path), options, schema)
