"""A query's result. It is first saved whole in the job's folder, so a resumed job reads the same rows."""

import asyncio
import os
import pickle
from collections.abc import Iterator
from contextlib import aclosing, closing
from functools import partial
from typing import TYPE_CHECKING, Any

import orjson

from dynamop.engine.databases.base import Database, Query
from dynamop.engine.databases.rows import item_from_row
from dynamop.engine.page import Counts, Page
from dynamop.engine.pipeline import Pages, Source
from dynamop.engine.sources.records import RecordPosition, RecordSource
from dynamop.engine.spool import interruptible
from dynamop.files.records import Batch, Column, Reader
from dynamop.files.stores import DISK
from dynamop.model.errors import BadItem, DynamopError, os_errors

if TYPE_CHECKING:
    from dynamop.engine.databases.duck import Duck
    from dynamop.engine.databases.relational import Relational
    from dynamop.engine.run import Run
    from dynamop.engine.sources.sql_inputs import SqlInput
    from dynamop.files.columns import ColumnTyping


class SavedSource(RecordSource):
    """A file that is there only once the job runs."""

    path = ""
    as_items = True  # Otherwise the rows are only counted, and whoever wants them reads `path`.

    def __init__(self, cursor: str | None) -> None:
        super().__init__(Reader(), cursor)
        self.can_resume = True

    async def make(self, run: "Run") -> None:
        raise NotImplementedError

    def open_reader(self) -> Reader:
        raise NotImplementedError

    async def pages(self, run: "Run") -> Pages:
        await self.make(run)
        if not self.as_items:
            from dynamop.files.arrow_files import count_rows

            rows = await asyncio.to_thread(count_rows, self.path)
            new = rows - self.start.record
            yield Page([], [], RecordPosition(rows), (1.0,), Counts(read=new, written=new), is_last=True)
            return
        self.reader = await asyncio.to_thread(self.open_reader)
        async with aclosing(super().pages(run)) as pages:
            async for page in pages:
                yield page


class ColumnarFile(SavedSource):
    as_items = False

    def __init__(self, path: str, cursor: str | None) -> None:
        super().__init__(cursor)
        self.path = path

    async def make(self, run: "Run") -> None:
        pass


class QuerySource(SavedSource):
    def __init__(
        self, database: Database, query: Query, name: str, cursor: str | None, most: int | None
    ) -> None:
        """With `most`, only so many rows are asked for, and there is nothing to resume."""
        super().__init__(cursor)
        self.database, self.query, self.name, self.most = database, query, name, most
        self.can_resume = most is None

    def column_names(self) -> list[str]:
        return [column.name for column in self.reader.columns]

    def save(self, path: str) -> None:
        raise NotImplementedError

    async def before_saving(self, run: "Run") -> None:
        pass

    async def make(self, run: "Run") -> None:
        self.path = str(run.folder.path / f"spool-result-{self.name}")
        if not os.path.exists(self.path):
            await self.before_saving(run)
            with os_errors(f"Cannot write {self.path}"):
                await interruptible(partial(self.save, f"{self.path}.part"), self.database.interrupt)
                await asyncio.to_thread(DISK.put, f"{self.path}.part", self.path)


class DuckQuery(QuerySource):
    database: "Duck"
    typing: "ColumnTyping"
    inputs: tuple["SqlInput", ...] = ()

    async def make(self, run: "Run") -> None:
        """A query may name an attribute that none of the selected items has, as when nothing is new."""
        try:
            return await super().make(run)
        except DynamopError as error:
            if not error.cause.startswith("Binder Error"):
                raise
            if not any([await each.widen() for each in self.inputs]):
                for each in (each for each in self.inputs if each.is_empty):
                    error.next_step = f"{each.alias} has no items, so its columns are not known"
                raise
        return await super().make(run)

    async def before_saving(self, run: "Run") -> None:
        for each in self.inputs:
            await each.finish(run)

    def save(self, path: str) -> None:
        views = {each.alias: each.view(self.database) for each in self.inputs}
        self.database.save_result(self.query, views, path, self.most)

    def open_reader(self) -> Reader:
        from dynamop.files.arrow_reader import ArrowReader
        from dynamop.files.input import Input

        source = Input(self.path)
        source.name = "the query's result"
        reader = ArrowReader(source, self.typing, is_parquet=True)
        reader.check()
        return reader


class RowQuery(QuerySource):
    database: "Relational"

    def save(self, path: str) -> None:
        left = self.most
        with open(path, "wb") as file, closing(self.database.rows(self.query)) as batches:  # type: ignore[type-var]
            for names, rows in batches:
                if not file.tell():
                    pickle.dump(names, file)
                if rows:
                    pickle.dump([_record(names, row) for row in rows[:left]], file)
                if left is not None and (left := left - len(rows)) <= 0:
                    break

    def open_reader(self) -> Reader:
        return _RowReader(self.path)


def _record(names: list[str], row: Any) -> bytes | tuple[str, str]:
    """An item, or the cause of its rejection and its text."""
    try:
        return item_from_row(names, row)
    except BadItem as error:
        return str(error), orjson.dumps(dict(zip(names, map(str, row), strict=True))).decode()


def _item(record: bytes | tuple[str, str]) -> bytes:
    if isinstance(record, tuple):
        raise BadItem(record[0])
    return record


class _RowReader(Reader):
    def __init__(self, path: str) -> None:
        self._path, self._bytes, self.convert = path, os.path.getsize(path), _item
        with open(path, "rb") as file:
            self.columns = [Column(name, "JSON", "from the query", ()) for name in pickle.load(file)]
            self._start = file.tell()

    def batches(self) -> Iterator[Batch]:
        first = 1
        with open(self._path, "rb") as file:
            file.seek(self._start)
            while file.tell() < self._bytes:
                records = pickle.load(file)
                places = range(first, first := first + len(records))
                yield Batch([(n, n, None) for n in places], records, file.tell() / self._bytes)

    def text_of(self, record: Any) -> str:
        return str(record[1])


class WrappedSource(Source):
    def __init__(self, source: Source) -> None:
        self.source, self.start = source, source.start
        self.drains, self.can_resume = source.drains, source.can_resume

    def cursor(self, position: Any) -> str:
        return self.source.cursor(position)

    def close(self) -> None:
        self.source.close()
