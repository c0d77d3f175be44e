"""generate:N as an input."""

import re

from dynamop.engine.jobs.estimate import Estimate
from dynamop.engine.planning.context import Context
from dynamop.engine.planning.ends import Inlet, Input, Reading, check_flags
from dynamop.engine.sources.attribute_names import AttributeNames
from dynamop.engine.sources.generated import GeneratedReader
from dynamop.engine.sources.records import RecordSource
from dynamop.model.errors import UsageError


async def open_input(context: Context, inlet: Inlet, reading: Reading) -> Input:
    if not re.fullmatch(r"[0-9][0-9_,]{0,17}", text := inlet.address.rest):
        raise UsageError(
            f"Cannot read generate:{text}", "it is not a source", "Give generate:N with a whole number"
        )
    reader = GeneratedReader(int(re.sub("[_,]", "", text)))
    check_flags(inlet.spec, reader.name, "query", "table", "reading", "selection")
    source = RecordSource(reader, reading.cursor)
    source.names = AttributeNames(tracks=reading.tracks_names)
    return Input(name=reader.name, stem="generate", source=source, estimate=Estimate(reader.count))
