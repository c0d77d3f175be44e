"""Any value that DynamoDB can hold, as its typed JSON."""

import base64
from decimal import Decimal

from hypothesis import strategies as st

LOOKALIKES = ["$ss", "$ns", "$bs", "$b", "$n", "$m", "$rejected", "Item", "Items", "S", "N", "NS", "M", "a.b"]
texts = st.text(max_size=12) | st.sampled_from(["\u2028", '"N":"007"', "\\", "\x00", "\r\n", "東京🙂", "1e5"])
names = st.sampled_from(LOOKALIKES) | texts.filter(bool)
binaries = st.binary(max_size=8).map(lambda data: base64.b64encode(data).decode())


@st.composite
def numbers(draw):
    digits = draw(st.integers(0, 999) | st.integers(2**53, 2**64 + 9) | st.integers(0, 10**38 - 1))
    size = len(str(digits))
    power = draw(st.integers(-size - 2, 2) | st.integers(-129 - size, 126 - size)) if digits else 0
    number = Decimal(f"{draw(st.sampled_from(['', '-'])) if digits else ''}{digits}E{power}")
    return draw(st.sampled_from([format(number, "f"), str(number)]))


def _of(kind, bodies):
    return bodies.map(lambda body: {kind: body})


def _set(members, identity=str):
    return st.lists(members, min_size=1, max_size=3, unique_by=identity)


values = st.recursive(
    _of("S", texts)
    | _of("N", numbers())
    | _of("B", binaries)
    | _of("BOOL", st.booleans())
    | st.just({"NULL": True})
    | _of("SS", _set(texts))
    | _of("NS", _set(numbers(), Decimal))
    | _of("BS", _set(binaries)),
    lambda inner: _of("L", st.lists(inner, max_size=3)) | _of("M", st.dictionaries(names, inner, max_size=3)),
    max_leaves=6,
)
attributes = st.dictionaries(names, values, max_size=4)
