"""Sort key conditions written as other tools have them."""

import pytest

from dynamop.model.errors import UsageError
from dynamop.model.filters.tree import term
from dynamop.model.schema import KeyAttribute
from dynamop.model.sortkey import equal_to, parse_sort_key

KEY = KeyAttribute("SK", "S", is_sort=True)


@pytest.mark.parametrize(
    ("text", "operator", "values"),
    [
        ("begins_with(SK, 'ORDER#')", "begins_with", ["ORDER#"]),
        ("begins_with(#sk,ORDER#)", "begins_with", ["ORDER#"]),
        ("begins_with(Doe, A)", "begins_with", ["Doe, A"]),
        ("between(SK, 'A', 'Z')", "BETWEEN", ["A", "Z"]),
        ("between(SK, Z)", "BETWEEN", ["SK", "Z"]),
    ],
)
def test_the_key_may_be_named(text, operator, values):
    assert parse_sort_key(text, KEY) == term(operator, "SK", *({"S": value} for value in values))


@pytest.mark.parametrize(
    "text", ["begins_with ORDER#", "BETWEEN A AND Z", "SK >= 'A'", "begins_with(PK, 'A')"]
)
def test_other_forms_are_refused_unless_quoted(text):
    with pytest.raises(UsageError, match=r"begins_with\(PREFIX\)|between\(A,B\)"):
        parse_sort_key(text, KEY)
    assert parse_sort_key(equal_to(text), KEY) == term("=", "SK", {"S": text})
