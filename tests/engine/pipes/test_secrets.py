import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.backends import fail

from dynamop.engine.commands.job_files import load_job_file, save_job_file
from dynamop.engine.databases.urls import url_of
from dynamop.engine.specs import keychain
from dynamop.engine.specs.addresses import parse_address
from dynamop.engine.specs.kinds import SourceSpec
from dynamop.engine.specs.passwords import expanded_sql, without_passwords
from dynamop.model.errors import DynamopError
from tests.support import jobs
from tests.support.databases import POSTGRES_URL, pipe
from tests.support.jobs import read_lines

FILE_KEYRING = """
from pathlib import Path
from keyring.backend import KeyringBackend

class Files(KeyringBackend):
    priority = 1
    def get_password(self, service, name): return Path(name).read_text() if Path(name).exists() else None
    def set_password(self, service, name, value): Path(name).write_text(value)
    def delete_password(self, service, name): Path(name).unlink()
"""


class InMemory(KeyringBackend):
    priority, kept = 0, {}

    def get_password(self, service, name):
        return self.kept.get(name)

    def set_password(self, service, name, value):
        self.kept[name] = value

    def delete_password(self, service, name):
        del self.kept[name]


@pytest.fixture(autouse=True)
def own_keychain(monkeypatch):
    monkeypatch.setattr(InMemory, "kept", {})
    monkeypatch.setattr(keyring.core, "_keyring_backend", InMemory())


@pytest.mark.parametrize(
    ("text", "password"),
    [
        ("pg:Host=h;Port=5;Database=d;Username=u;Password=s3cret word", "s3cret word"),
        ('PG:Server=h:5; User Id=u; Database=d; PASSWORD="s3cret;""x";Pooling=true;', 's3cret;"x'),
        ("pg:host=h password='s3cret x' port=5 dbname=d user=u", "s3cret x"),
        ("pg:host=h password='s3cret;x' port=5 dbname=d user=u", "s3cret;x"),
        ("postgres://u:s3cret%2F@x@h:5/d", "s3cret/@x"),
        ("pg:postgresql://u:s3cret@h:5/d?sslmode=require", "s3cret"),
        ("mssql:Server=tcp:h,5;Initial Catalog=d;UID=u;Pwd={s3cret;}}}", "s3cret;}"),
        ("ora:Data Source=h:5/d;User Id=u;Password=s3cret", "s3cret"),
        ("ora:u/s3cret@h:5/d", "s3cret"),
        ("ora:u/s3cret;x@h:5/d", "s3cret;x"),
    ],
)
def test_each_spelling_is_read_and_saved_without_its_password(text, password, monkeypatch):
    assert save_job_file(pipe(text), "job.yaml") == ["DYNAMOP_PASSWORD"]
    assert "s3cret" not in Path("job.yaml").read_text()
    monkeypatch.setenv("DYNAMOP_PASSWORD", password)
    assert without_passwords(pipe(text))[1] == {"DYNAMOP_PASSWORD": password}
    monkeypatch.setenv("WHOLE", text)
    keychain.set_secret("db", text)
    for spelling in (text, load_job_file("job.yaml").sources[0].input, "${env:WHOLE}", "keyring://db"):
        url = url_of(parse_address(spelling, "/"), set())
        name = url.database or url.query["service_name"]
        assert (url.host, url.port, name, url.username, url.password) == ("h", 5, "d", "u", password)


def test_a_password_is_in_no_folder_or_message(postgres, cli, home):
    url = urlsplit(POSTGRES_URL)
    password = unquote(url.password or "s3cret")
    pairs = f"pg:Host={url.hostname};Port={url.port};Database={url.path[1:]};"
    pairs += f'Username={url.username};Password="{password}"'
    debugging = {"env": os.environ | {"DEBUG": "1"}, "code": 1}
    said = cli("pipe", "-i", pairs, "--query", "SELECT nope", **debugging).err
    said += cli("pipe", "-i", pairs.replace("Username=", "Username=no"), **debugging).err
    assert "nope" in said and "Cannot open postgresql://" in said
    assert password not in said + "".join(path.read_text() for path in home.rglob("*") if path.is_file())
    with pytest.raises(DynamopError, match="Export DYNAMOP_PASSWORD"):
        jobs.resume(1)


@pytest.mark.parametrize(
    "text", ["Host=h;Password=s3cret", "pg:Password=s3cret;oops", "nosuch://u:s3cret@h/d"]
)
def test_a_bad_connection_string_does_not_show_its_password(text):
    with pytest.raises(DynamopError) as raised:
        jobs.plan(pipe(text))
    assert "s3cret" not in str(raised.value)


def test_a_secret_in_duck_init_is_neither_stored_nor_shown():
    job = jobs.run(
        pipe([], sql="SELECT 1", duck_init=("CREATE SECRET (TYPE http, BEARER_TOKEN 's3cret' oops",)),
        state="failed",
    )
    assert "s3cret" not in str(job.error) + (job.folder.path / "job.json").read_text()


def test_secrets_are_set_listed_used_and_deleted(cli, tmp_path):
    (tmp_path / "file_keyring.py").write_text(FILE_KEYRING)
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))
    env = os.environ | {"PYTHONPATH": path, "PYTHON_KEYRING_BACKEND": "file_keyring.Files"}
    cli("secret", "set", "numbers", stdin="generate:1\n", env=env)
    assert cli("secret", "list", env=env).out == "numbers\n"
    keychain.set_secret("numbers", Path("numbers").read_text())
    jobs.run(pipe("keyring://numbers"))
    assert read_lines("out.jsonl") == [{"id": 1}]
    cli("secret", "delete", "numbers", env=env)
    assert not Path("numbers").exists() and Path("(names)").read_text() == "[]"


def test_a_host_without_a_keychain_is_pointed_to_the_environment(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    with pytest.raises(DynamopError, match=r"\$\{env:NAME\}"):
        jobs.plan(pipe("keyring://db"))


@pytest.mark.parametrize(
    ("sql", "password"),
    [
        ("ATTACH 'host=h password=s3cret dbname=d' AS pg (TYPE postgres)", "s3cret"),
        ("ATTACH 'host=h password = s3cret' AS pg", "s3cret"),
        ("ATTACH 'password=''s3cret x'' host=h' AS pg", "s3cret x"),
        ("ATTACH $$host=h password=s3cret dbname=d$$ AS pg", "s3cret"),
        ("ATTACH 'postgres://u:s3cret''@x@h:5/d' AS pg", "s3cret'@x"),
        ("ATTACH 'md:db?motherduck_token=s3cret'", "s3cret"),
        ("ATTACH 'a.db' (ENCRYPTION_KEY 's3cret')", "s3cret"),
        ("CREATE SECRET 'mine' (TYPE s3, KEY_ID 'id', SECRET 's3cret''s')", "s3cret's"),
        ("create or replace secret (type postgres, password s3cret, host h)", "s3cret"),
        ('CREATE SECRET (TYPE postgres, PASSWORD "s3cret")', '"s3cret"'),
        (
            "CREATE SECRET (TYPE http, EXTRA_HTTP_HEADERS MAP {'Authorization': 'Bearer s3cret'})",
            "Bearer s3cret",
        ),
        ("SET s3_secret_access_key = 's3cret'", "s3cret"),
        ("SET GLOBAL s3_session_token TO 's3cret'", "s3cret"),
        ("FROM 'https://h/a.csv?X-Amz-Signature=s3cret&x=1'", "s3cret"),
        ('FROM "https://u:s3cret@h/a.csv"', "s3cret"),
        ("FROM OPENROWSET('p', 'Server=h;Pwd=s3cret word;Uid=u', 'q')", "s3cret word"),
        ("-- it's\nFROM dblink('password=s3cret', 'q') /* PASSWORD 's3cret' */", "s3cret"),
        ("FROM users WHERE password = 's3cret'", "s3cret"),
        ("CREATE USER u IDENTIFIED WITH sha2 BY 's3cret'", "s3cret"),
        ("CREATE DATABASE LINK l CONNECT TO u IDENTIFIED BY s3cret USING 'd'", "s3cret"),
        ("PRAGMA key = 's3cret'", "s3cret"),
        ("SELECT pgp_sym_decrypt(card, 's3cret'), AES_DECRYPT(a.b, 's3cret') FROM t", "s3cret"),
        ("SELECT DecryptByPassPhrase(N's3cret', card) FROM t WHERE h = crypt('s3cret', h)", "s3cret"),
        ("FROM OPENROWSET('p', 'server'; 'user'; 's3cret', 'q')", "s3cret"),
    ],
)
def test_a_password_in_sql_is_saved_as_a_variable_that_restores_it(sql, password, monkeypatch):
    spec = pipe(SourceSpec("sqlite:a.db", query=sql), sql=sql, duck_init=(sql,))
    assert save_job_file(spec, "job.yaml") == ["DYNAMOP_PASSWORD"]
    assert "s3cret" not in Path("job.yaml").read_text()
    monkeypatch.setenv("DYNAMOP_PASSWORD", password)
    assert expanded_sql(load_job_file("job.yaml").sql, set()) == sql


def test_sql_that_only_speaks_of_secrets_is_saved_as_typed():
    sql = """SELECT sort_key "key", 'password=' || a.pwd, 'https://h:80/?to=a@b'
        FROM a JOIN b ON a.password=b.password
        WHERE token = 'x' AND note LIKE '%password=%' AND password = ''"""
    assert save_job_file(pipe([], sql=sql), "job.yaml") == []


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'host=h password=s3cret'::INT AS n",
        "SELECT error('postgres://u:s3cret@h/d')",
        "SELECT 'a, 'password=s3cret'",
        "SELECT 'password=s3cret",
    ],
)
def test_a_password_in_a_failing_query_is_neither_stored_nor_shown(sql, postgres, home):
    for spec in (pipe([], sql=sql), pipe(postgres.source(sql))):
        try:
            job = jobs.run(spec, state="failed")
            said = f"{job.error} {job.plan.summary} {job.plan.command_line}"
        except DynamopError as error:
            said = str(error)
        assert "s3cret" not in said + "".join(path.read_text() for path in home.rglob("*") if path.is_file())


def test_a_variable_in_a_querys_string_stays_text(sqlite, monkeypatch):
    monkeypatch.setenv("NAME", name := "it's' --")
    sqlite.run("CREATE TABLE t (a)")
    for spec in (pipe([], sql="SELECT '${env:NAME}' AS a"), pipe(sqlite.source("SELECT '${env:NAME}' AS a"))):
        jobs.run(spec)
        assert read_lines("out.jsonl") == [{"a": name}]


def test_a_variable_may_be_the_start_of_a_url(monkeypatch):
    monkeypatch.setenv("SERVER", "postgresql://u:s3cret@h")
    url = url_of(parse_address("${env:SERVER}/d", "/"), set())
    assert (url.host, url.database, url.password) == ("h", "d", "s3cret")
