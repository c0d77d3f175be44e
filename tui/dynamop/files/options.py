"""How a file is to be read or written. Each field is the flag of the same name."""

from msgspec import Struct


class ReadOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    input_format: str | None = None
    encoding: str | None = None


class WriteOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    format: str | None = None
