"""Editing, creating and cloning one item. The save is a job, so that it can be undone."""

import difflib
import re

import orjson
from rich.text import Text

from dynamop.dynamo.guarded import patched
from dynamop.engine.jobs.job import Job
from dynamop.engine.jobs.rejects import read_rejects
from dynamop.engine.lookups import read_again
from dynamop.engine.plan import make_plan
from dynamop.engine.specs import EditSpec
from dynamop.model.errors import BadItem, DynamopError, UsageError
from dynamop.model.plain import item_from_record, parse_json, plain_text
from dynamop.model.values import Item, changed_names, check_size
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.asking import Confirm
from dynamop.ui.dialogs.editor import Editor
from dynamop.ui.look import Look, lines, look

_DIFF_LINES = 300


def diff(old: Item, new: Item, styles: Look) -> Text:
    """Each changed attribute, as lines removed and added."""
    shown = []
    for name in changed_names(old, new):
        before, after = (
            plain_text({name: item[name], "": {"NULL": True}}, indent=True).split("\n")[1:-2]
            if name in item
            else []
            for item in (old, new)
        )
        is_long = len(before) + len(after) > 4000  # difflib would take minutes.
        hunks = (
            ["", "", *(f"-{t}" for t in before), *(f"+{t}" for t in after)]
            if is_long
            else list(difflib.unified_diff(before, after, n=2, lineterm=""))
        )
        body = [text.removesuffix(",") for text in hunks[2:] if not text.startswith("@@")]
        if before and after and body and not body[0][1:].startswith('  "'):
            body = [f" {before[0]}", "     …", *body]  # Says which attribute it is in.
        shown += body
    colours = {"-": styles.bad, "+": styles.good}
    rows = [lines(text[:400], colours.get(text[0], styles.quiet)) for text in shown[:_DIFF_LINES]]
    return Text("\n").join(
        rows + [Text(f"… and {len(shown) - _DIFF_LINES:,} more lines")] * (len(shown) > _DIFF_LINES)
    )


def _parse(text: str, key_name: str) -> Item:
    try:
        item = item_from_record(parse_json(text), key_name)
        check_size(item)
    except BadItem as error:
        cause = re.sub(
            r"\(byte (\d+)\)", lambda at: f"on line {text.encode()[: int(at[1])].count(10) + 1}", str(error)
        )
        raise UsageError("Cannot save the item", cause, "Correct it, or press Esc") from None
    return item


async def _edit(app: DynamopApp, title: str, start: Item, old: Item | None) -> None:
    table = app.main.table

    async def save(text: str) -> bool:
        nonlocal old
        new = _parse(text, table.schema.key_names[0])
        if old and not changed_names(old, new):
            app.notify("Nothing has changed.")
            return False
        before = orjson.dumps(old).decode() if old else None
        spec = EditSpec(
            table=table.name, old=before, new=orjson.dumps(new).decode(), connection=app.session.connection
        )
        plan = await make_plan(app.session.workspace, spec)
        if not await app.ask(Confirm(f"Save to {table.name}?", diff(old or {}, new, look(app)))):
            return False
        job = Job(plan)
        await job.wait()
        if job.error:
            app.main.jobs.look_again()
            raise job.error
        if not (rejected := next(read_rejects(job.folder.rejects_path), None)):
            app.main.jobs.look_again(select=job.folder)
            return True
        app.session.workspace.jobs.remove(job.folder)  # It changed nothing.
        if (
            old
            and (current := await read_again(table, orjson.dumps(old)))
            and changed_names(old, orjson.loads(current))
        ):
            editor.set_text(plain_text(patched(orjson.loads(current), old, new), indent=True))
            old = orjson.loads(current)
            raise DynamopError(
                "Not saved", rejected.cause, "Above is their version with your changes; Ctrl-S compares"
            )
        raise DynamopError("Not saved", rejected.cause, "Change it, or press Esc")

    editor = Editor(title, plain_text(start, indent=True), save)
    await app.ask(editor)


async def _current_item(app: DynamopApp) -> Item:
    shown = app.main.items.item
    if shown is None:
        raise UsageError("There is no item here", "the grid is empty", "N creates one")
    if (item := await read_again(app.main.table, shown)) is None:
        raise DynamopError(
            "Cannot open the item", "it has been deleted since it was loaded", "R loads the query again"
        )
    parsed = orjson.loads(item)
    return dict(app.main.table.schema.key_of(parsed) | parsed)


async def edit(app: DynamopApp) -> None:
    item = await _current_item(app)
    await _edit(app, f"Edit an item of {app.main.table.name}", item, item)


async def clone(app: DynamopApp) -> None:
    await _edit(app, f"Clone into {app.main.table.name}: give it a new key", await _current_item(app), None)


async def create(app: DynamopApp) -> None:
    keys = app.main.table.schema.primary.keys
    blank = {key.name: {key.type: "0" if key.type == "N" else ""} for key in keys}
    await _edit(app, f"Create an item in {app.main.table.name}", blank, None)
