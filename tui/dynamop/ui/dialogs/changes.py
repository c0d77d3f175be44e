"""An update's page as the review shows it: each item before and after."""

import orjson

from dynamop.engine.pipeline.page import Page
from dynamop.engine.steps.fetch import before_and_after
from dynamop.model.schema import Schema
from dynamop.ui.widgets.cells import changes


def as_changes(page: Page, schema: Schema) -> tuple[list[bytes], list[bytes]]:
    """Rows for the grid, with what changes beside the key; and a preview for each."""
    rows, previews = [], []
    for old, new in (map(orjson.loads, pair) for pair in before_and_after(page)):
        key, changed = schema.key_of(old), changes(old, new)
        kept = {name: value for name, value in old.items() if name not in changed and name not in key}
        rows.append(key | {name: {"S": change} for name, change in changed.items()} | kept)
        sides = {
            side: {"M": {name: item[name] for name in changed if name in item}}
            for side, item in (("(before)", old), ("(after)", new))
        }
        previews.append(key | sides | kept)
    return list(map(orjson.dumps, rows)), list(map(orjson.dumps, previews))
