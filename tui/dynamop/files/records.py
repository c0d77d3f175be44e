"""What every reader gives: batches of records, and a function that makes an item of one."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dynamop.model.errors import BadItem

MAX_RECORD_BYTES = 16_000_000  # Well above any legal item, however it is escaped or indented.

# A record's number, which grows through the whole input and is what a cursor holds; the line where
# it starts; and its file, when the input has several.
Place = tuple[int, int, str | None]


class Batch(NamedTuple):
    places: list[Place]
    records: list[Any]  # A BadItem stands for a record that could not even be read.
    fraction: float  # Of the input, read so far.


class Reader:
    name: str
    identity: str | None = None  # Changes when the input does. None if it can be read only once.
    is_pipe = False
    size: int | None = None

    # A record as a typed item's JSON, or BadItem. It may be pickled and run in another process.
    convert: Callable[[Any], bytes]

    def check(self) -> None:
        """Refuse, before anything is written, an input that is wrong as a whole."""

    def batches(self) -> Iterator[Batch]:
        """Blocks. An input with an identity can be read again from its start."""
        raise NotImplementedError

    def text_of(self, record: Any) -> str | None:
        """A record that did not convert, as JSON for a person to mend in the rejects file."""
        return None

    def close(self) -> None:
        pass


def convert_all(convert: Callable[[Any], bytes], records: list[Any]) -> tuple[list[bytes], dict[int, str]]:
    """The good records as items, and the cause for each other one, by its position."""
    items, causes = [], {}
    for position, record in enumerate(records):
        try:
            if type(record) is BadItem:
                raise record
            items.append(convert(record))
        except BadItem as error:
            causes[position] = str(error)
    return items, causes
