"""What users type gives a result or a clear error, and never a fault."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynamop.model.cursor import DONE, format_segments, parse_segments
from dynamop.model.errors import UsageError
from dynamop.model.filters.parser import parse_filter
from dynamop.model.filters.syntax import quote_name, quote_text
from dynamop.model.filters.tree import term
from dynamop.model.rate import parse_rate
from dynamop.model.schema import KeyAttribute
from dynamop.model.sortkey import equal_to, parse_sort_key
from dynamop.model.text import escaped_json
from tests.support import strategies
from tests.support.scale import scaled
from tests.support.tables import comparable

TEXT, NUMBER, BINARY = (KeyAttribute(kind.lower(), kind, is_sort=True) for kind in "SNB")
many = settings(max_examples=scaled(150, 3000))


def jumbles(words):
    return st.lists(st.sampled_from([*words.split(), " ", "\udcff", "\n"]), max_size=9).map("".join)


@pytest.mark.parametrize(
    ("text", "operator", "values"),
    [
        ("Doe, Jane", "=", ["Doe, Jane"]),
        ("007", "=", ["007"]),
        ("O'Brien", "=", ["O'Brien"]),
        ("'>= a'", "=", [">= a"]),
        *(
            (f"{sign}{gap}a b", sign, ["a b"])
            for sign in ("=", "<", "<=", ">", ">=")
            for gap in ("", " ", ":")
        ),
        *(
            (f"{name}( a,b) ", "begins_with", ["a,b"])
            for name in ("begins_with", "beginsWith", "starts_with", "startsWith")
        ),
        ("between(a,b)", "BETWEEN", ["a", "b"]),
        (""" BETWEEN ( 'a,1' , "b)" )""", "BETWEEN", ["a,1", "b)"]),
    ],
)
def test_sort_key_forms(text, operator, values):
    assert parse_sort_key(text, TEXT) == term(operator, "s", *({"S": value} for value in values))


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("begins_with()", TEXT, "empty"),
        ("begins_with('')", TEXT, "empty"),
        (">=", TEXT, "empty"),
        ("between(a,)", TEXT, "empty"),
        ("between(a,b,c)", TEXT, "two values"),
        ("between(10,9)", NUMBER, "lower bound"),
        ("begins_with(1)", NUMBER, "no prefix"),
        ("<> a", TEXT, "inequality"),
        ("ten", NUMBER, "not a number"),
        ("*", BINARY, "base64"),
        ("caf\udce9", TEXT, "UTF-8"),
    ],
    ids=ascii,
)
def test_a_bad_sort_key_names_its_cause(text, key, cause):
    with pytest.raises(UsageError, match=cause):
        parse_sort_key(text, key)


@many
@given(
    jumbles("between begins_with ( ) , ' \" >= < = : 1 - e a AA=="), st.sampled_from([TEXT, NUMBER, BINARY])
)
def test_any_sort_key_gives_values_of_the_keys_type_or_an_error(text, key):
    with suppress(UsageError):
        assert all(operand.value[key.type] for operand in parse_sort_key(text, key).operands[1:])


@many
@given(strategies.texts.filter(bool) | jumbles("between ( ) , ' \" >= a").filter(str.isascii).filter(bool))
def test_any_text_can_be_matched_exactly(text):
    assert parse_sort_key(equal_to(text), TEXT) == term("=", "s", {"S": text})
    assert parse_filter(f"{quote_name(text)} = {quote_text(text)}") == term("=", text, {"S": text})


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("status=active", 8, "'active'"),
        ("day > 2025-03-01", 7, "quotes"),
        ("order-id = 1", 6, "backticks"),
        ("a = 'x", 5, "never closed"),
        ("a = ‘x’", 5, "straight quotes"),
        ("a = 1 && b = 2", 7, "AND"),
        ("(a = 1", 7, "missing )"),
        ("zip = 01234", 7, "'01234'"),
        ("begins_with(a, '')", 1, "everything"),
        ("begin_with(a, 'x')", 1, "Try begins_with"),
        ("n BETWEEN 9 AND 1", 1, "Swap"),
        ("'a' = 'a'", 1, "no attribute"),
        ("NOT " * 4000 + "a = 1", 16_001, "nested"),
        ("a = 1 OR " * 3000, 20_001, "characters long"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_filter_is_pointed_at(text, column, words):
    with pytest.raises(UsageError) as raised:
        parse_filter(text)
    assert raised.value.problem.endswith(f"column {column}") and words in str(raised.value)


@many
@given(jumbles("a `b` . [0] ( ) , = < 1 'x' ' :v null size( contains( between NOT AND IN"))
def test_any_filter_gives_a_condition_or_an_error_inside_it(text):
    try:
        assert parse_filter(text).operator
    except UsageError as error:
        assert 0 <= error.offset <= len(text) and str(error).encode()


keys = st.fixed_dictionaries(
    {
        "s": strategies.texts.filter(bool).map(lambda text: {"S": text}),
        "n": strategies.numbers().map(lambda text: {"N": text}),
        "b": strategies.binaries.filter(bool).map(lambda text: {"B": text}),
    }
)


@settings(max_examples=scaled(60, 1000))
@given(st.lists(keys | st.none() | st.just(DONE), min_size=1, max_size=3))
def test_any_cursor_is_one_line_for_single_quotes_and_reads_back(segments):
    def by_value(positions):
        return [comparable({"M": at}) if isinstance(at, dict) else at for at in positions]

    text = escaped_json(format_segments(tuple(segments)))

    assert len(text.splitlines()) == 1 and "'" not in text
    assert by_value(parse_segments(text, (TEXT, NUMBER, BINARY))) == by_value(segments)


@many
@given(jumbles('{"s": {"$segments": {"$rejected": {"S": {"$m": [ ] } , "a" "" 1 null "done" {}'))
def test_any_cursor_gives_positions_or_an_error(text):
    with suppress(UsageError):
        assert all(at in (None, DONE) or at["s"]["S"] for at in parse_segments(text, (TEXT,)))


@pytest.mark.parametrize("text", ["", "0", "-5", "101%", "fast", "1e3", "5 items"])
def test_a_bad_rate_shows_the_forms(text):
    with pytest.raises(UsageError, match="200cu"):
        parse_rate(text)


@pytest.mark.parametrize(
    ("rate", "factor", "scaled_rate"),
    [("1", 1.25, "2"), ("1", 0.8, "1"), ("90%", 1.25, "100%"), ("200cu", 0.5, "100cu"), ("max", 0.5, "400")],
)
def test_a_rate_can_be_stepped_from_anywhere(rate, factor, scaled_rate):
    assert str(parse_rate(rate).scaled(factor, items_per_second=800)) == scaled_rate
