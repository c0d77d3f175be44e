"""Applying an incremental export: its items are put, and its deletions are made."""

from dynamop.engine.jobs.journal import change, void
from dynamop.engine.keyed import distinct_keys
from dynamop.engine.page import Page, Skip
from dynamop.engine.sinks.table import TableSink
from dynamop.files.s3_export import DELETION


class ChangeSink(TableSink):
    async def write(self, page: Page) -> None:
        keys = distinct_keys(self.table, page, for_writing=True)
        puts = {
            key: item for key, item in zip(keys, page.items, strict=True) if not item.startswith(DELETION)
        }
        async with self.order.turn(keys):
            old = await self.table.get_many(keys)
            deletes = [key for key in keys if key not in puts and key in old]
            await self.back_up(change(old.get(key), puts.get(key)) for key in (*puts, *deletes))
            refused = await self.table.put_many(list(puts), list(puts.values())) if puts else {}
            refused |= await self.table.delete_many(deletes) if deletes else {}
            await self.back_up(map(void, refused))
        absent = dict.fromkeys((key for key in keys if key not in puts and key not in old), Skip("missing"))
        fates: dict[object, Skip | str] = {**absent, **refused}
        page.remove({at: fates[key] for at, key in enumerate(keys) if key in fates})
        page.counts.note("were deletions", len(set(deletes) - refused.keys()))
        page.counts.note("replaced what the table held", len(old.keys() & puts.keys() - refused.keys()))
