"""From an item to a query, by narrowing to a value or opening its partition."""

from msgspec.structs import replace

from dynamop.model.errors import UsageError
from dynamop.model.filters.syntax import literal_text, quote_name
from dynamop.model.filters.tree import Logic
from dynamop.model.schema import TYPE_WORDS, Schema
from dynamop.model.selection import Selection
from dynamop.model.sortkey import equal_to
from dynamop.model.values import Item, Value, type_of


def _key_text(value: Value) -> str:
    return str(value[type_of(value)])


def narrowed(selection: Selection, schema: Schema, item: Item, name: str) -> Selection:
    index, value = schema.index(selection.index), item.get(name)
    if value and [key.name for key in index.partition] == [name]:
        return replace(selection, pk=(_key_text(value),))
    if value and [key.name for key in index.sort] == [name]:
        return replace(selection, sk=(equal_to(_key_text(value)),))
    if value is None:
        test = f"attribute_not_exists({quote_name(name)})"
    elif spelt := literal_text(value):
        test = f"{quote_name(name)} = {spelt}"
    else:
        cause = f"it is {TYPE_WORDS[type_of(value)]}, which a filter cannot spell"
        raise UsageError(
            f"Cannot narrow to this {name}", cause, "Filter on a path inside it, or use contains()"
        )
    if not selection.filter:
        return replace(selection, filter=test)
    from dynamop.model.filters.parser import parse_filter

    before = parse_filter(selection.filter)
    is_either = isinstance(before, Logic) and before.operator == "OR"
    return replace(
        selection,
        filter=f"({selection.filter}) AND {test}" if is_either else f"{selection.filter} AND {test}",
    )


def whole_partition(schema: Schema, item: Item) -> Selection:
    return Selection(pk=(_key_text(item[schema.key_names[0]]),))
