from urllib.parse import unquote, urlsplit

import pytest

from tests.support.databases import POSTGRES_URL, opened


@pytest.fixture(params=["sqlite", "duck", "pg"])
def database(request, environment, monkeypatch):
    if password := POSTGRES_URL and urlsplit(POSTGRES_URL).password:
        monkeypatch.setenv("DYNAMOP_PASSWORD", unquote(password))  # Which a resumed job needs.
    with opened(request.param) as database:
        yield database


@pytest.fixture
def sqlite(environment):
    with opened("sqlite") as database:
        yield database


@pytest.fixture
def postgres(environment):
    with opened("pg") as database:
        yield database
