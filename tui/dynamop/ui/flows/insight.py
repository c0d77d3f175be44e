"""Learning a table: its details, and a profile of its items."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from dynamop.engine.explore.lookups import table_facts, time_to_live
from dynamop.engine.explore.profile import AttributeProfile, TableProfile, profile_table
from dynamop.model.text import byte_size, plural, shorten
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.base import Reading
from dynamop.ui.look import Look, gauge, line, lines, look
from dynamop.ui.widgets.facts import facts_table

_MOST_ATTRIBUTES = 100


async def details(app: DynamopApp) -> None:
    pane = app.main.tables
    name = pane.names[pane.cursor] if pane.has_focus and pane.names else app.main.table.name
    table = await app.session.workspace.table(app.session.connection, name)
    app.push_screen(Reading(name, facts_table(table_facts(table, await time_to_live(table)), look(app))))


async def profile(app: DynamopApp) -> None:
    table = app.main.table
    view = Reading(f"Profile of {table.name}", lines("Reading a sample…"))
    app.push_screen(view)
    app.keyboard.release()
    try:
        sample = await profile_table(table)
    except Exception:
        view.finish()
        raise
    view.text.update(_drawn(sample, bool(table.schema.primary.sort), look(app)))


def _common_values(attribute: AttributeProfile, styles: Look) -> Text:
    values, present = attribute.values, attribute.types.total()
    if not values:
        return Text()
    (_, most), *_ = common = values.most_common(4)
    if (
        most < present / 2
        and attribute.prefixes.total() > present / 2
        and len(values) > 2 * len(attribute.prefixes)
    ):
        return lines(
            ", ".join(
                f"{prefix} {count / present:.0%}" for prefix, count in attribute.prefixes.most_common(5)
            )
        )
    if most < present / 20 or (most == 1 and present > 4):
        return lines(f"{len(values):,} different, such as {shorten(common[0][0], 24)}", styles.quiet)
    return lines(", ".join(f"{shorten(value, 16)} {count / present:.0%}" for value, count in common))


def _grid(*headings: str) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), expand=True, pad_edge=False)
    for heading in headings[:-1]:
        table.add_column(heading, no_wrap=True)
    table.add_column(headings[-1], ratio=1, overflow="fold")
    return table


def _drawn(sample: TableProfile, has_partitions: bool, styles: Look) -> RenderableType:
    if not sample.items:
        return lines("The table is empty.")
    source = "The whole table" if sample.is_whole_table else "A sample from across the table"
    intro = f"{source}: {plural(sample.items)}, {byte_size(sample.total_bytes / sample.items)} on average.\n"
    attributes = _grid("Attribute", "Types", "Present", "Common values")
    for name, attribute in list(sample.attributes.items())[:_MOST_ATTRIBUTES]:
        share = attribute.types.total() / sample.items
        types = Text(" ".join(kind for kind, _ in attribute.types.most_common(3)), styles.constant)
        present = Text.assemble(gauge(share, 8, styles), f" {share:>4.0%}")
        attributes.add_row(line(shorten(name, 20)), types, present, _common_values(attribute, styles))
    parts: list[RenderableType] = [lines(intro), attributes]
    if (more := len(sample.attributes) - _MOST_ATTRIBUTES) > 0:
        parts.append(lines(f"… and {more:,} rarer attributes", styles.quiet))
    rankings = {"Largest items": sample.largest_items}
    if has_partitions:
        counts = sample.partition_items
        largest = [
            (size, f"{key}, {plural(counts[key])}") for key, size in sample.partition_bytes.most_common(5)
        ]
        rankings["Largest partitions" + ("" if sample.is_whole_table else " sampled")] = largest
    for heading, ranked in rankings.items():
        table = _grid(heading.ljust(27), "")
        for size, key in ranked:
            table.add_row(
                Text.assemble(gauge(size / ranked[0][0], 20, styles), f" {byte_size(size):>6}"),
                line(key),
            )
        parts += ["", table]
    return Group(*parts)
