"""Whether SQL can read an input file as it lies, which is many times faster than through items."""

import orjson

from dynamop.engine.databases.base import quoted
from dynamop.files.arrow_files import is_parquet
from dynamop.files.arrow_reader import TYPE_KEY, ArrowReader
from dynamop.files.records import Reader
from dynamop.model.errors import import_extra

_NESTED = {"M", "L", "SS", "NS", "BS"}
_AS_JSON = {
    b"JSON": "nullif({0}, 'null')::JSON",
    b"SS": "if({0} IS NULL, NULL, json_object('$ss', {0}))",
}


def select_for_export(reader: Reader, path: str, sample: list[bytes]) -> str | None:
    """The select list that gives one of our own Parquet exports the columns that its items would have.

    None if only the items can tell, as when a column is JSON just because it has nulls among its strings.
    """
    if not (isinstance(reader, ArrowReader) and is_parquet(path)):
        return None
    with open(path, "rb") as file:
        schema = import_extra("pyarrow.parquet", "parquet").read_schema(file)
    if schema.names != [column.name for column in reader.columns]:
        return None
    items = map(orjson.loads, sample)
    nested = {name for item in items for name, value in item.items() if value.keys() & _NESTED}
    values = []
    for field in schema:
        kind, column = (field.metadata or {}).get(TYPE_KEY), quoted(field.name)
        if kind and not (kind in _AS_JSON and field.name in nested):
            return None
        values.append(f"{_AS_JSON[kind].format(column)} AS {column}" if kind else column)
    return ", ".join(values)
