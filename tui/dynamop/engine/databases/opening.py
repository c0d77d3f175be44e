"""The database that an address names."""

import os

from dynamop.engine.databases.base import Database
from dynamop.engine.specs.addresses import MEMORY, Address
from dynamop.model.errors import DynamopError, UsageError


def open_database(address: Address, duck_init: tuple[str, ...], folder: str, writes: bool) -> Database:
    if address.rest == MEMORY and writes and not duck_init:
        raise UsageError(f"Cannot write {address.kind}:", "it names no file", f"Write {address.kind}:PATH")
    if address.kind in ("duck", "sqlite") and address.rest != MEMORY:
        there = os.path.dirname(address.rest) if writes else address.rest
        if not os.path.exists(there):
            raise DynamopError(f"Cannot open {address.rest}", "no such file or directory", "Check the path")
    if address.kind == "duck":
        from dynamop.engine.databases.duck import Duck

        return Duck(address.rest, writes, duck_init, folder)
    from dynamop.engine.databases.relational import Relational

    return Relational(address, writes)
