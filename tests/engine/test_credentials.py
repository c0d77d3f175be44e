"""Credentials as real accounts have them, against STS and SSO stand-ins on loopback."""

import hashlib
import json
import sys
from pathlib import Path

import pexpect
import pytest
from botocore.credentials import SSOProvider

from dynamop.dynamo import transport
from dynamop.engine.commands.detached import start_detached
from dynamop.engine.specs.kinds import DeleteSpec, ExportSpec
from dynamop.model.connection import Connection
from dynamop.model.errors import NotConnected
from dynamop.model.selection import Selection
from tests.support import jobs
from tests.support.cli import wait_until
from tests.support.sign_in import SignIn, stamp
from tests.support.terminal import Session

WORK = Connection(profile="work")
KEYS = "aws_access_key_id = {}\naws_secret_access_key = hush\n"
ROLE = "role_arn = arn:aws:iam::123456789012:role/ops\nsource_profile = base\n"
MFA = "mfa_serial = arn:aws:iam::123456789012:mfa/me\n"


@pytest.fixture
def table(dynamo, proxy):
    proxy.page_items = 10
    return dynamo.table("pk", "n:N").put(*({"pk": "p", "n": n} for n in range(30)))


@pytest.fixture
def sign_in(monkeypatch):
    # botocore works this path out once, when it is imported.
    monkeypatch.setattr(SSOProvider, "_SSO_TOKEN_CACHE_DIR", str(Path.home() / ".aws/sso/cache"))
    with SignIn() as server:
        for service in ("STS", "SSO", "SSO_OIDC"):
            monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", server.url)
        yield server


def aws_file(name, text):
    path = Path.home() / ".aws" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def profile(text):
    aws_file("config", f"[profile base]\n{KEYS.format('BASE')}[profile work]\n{text}")


def export(table):
    return ExportSpec(table=table.name, selection=Selection(pk=("p",)), output="out", connection=WORK)


def keys_used(proxy):
    return list(dict.fromkeys(call.access_key for call in proxy.log))


def on_second_page(proxy, act):
    acts = [act]
    proxy.before = lambda call: "ExclusiveStartKey" in call.request and acts and acts.pop()()


def expire(proxy, key):
    proxy.expired = {key}


def test_a_job_resumes_with_the_profile_that_the_environment_chose(table, proxy, monkeypatch):
    profile(KEYS.format("WORK"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.setenv("AWS_PROFILE", "work")
    job = jobs.run(ExportSpec(table=table.name, output="out", limit=20), state="stopped")

    monkeypatch.setenv("AWS_PROFILE", "base")
    jobs.resume(job)

    assert keys_used(proxy) == ["WORK"]


def test_expired_keys_are_read_again_from_their_file(table, proxy):
    profile(KEYS.format("OLD"))
    on_second_page(proxy, lambda: (profile(KEYS.format("NEW")), expire(proxy, "OLD")))

    assert jobs.run(export(table)).checkpoint.counts.written == 30
    assert keys_used(proxy) == ["OLD", "NEW"]


def test_keys_that_cannot_be_refreshed_stop_the_job_and_say_how_to_go_on(cli, table, proxy):
    on_second_page(proxy, lambda: expire(proxy, "test"))

    result = cli("export", "-t", table, "--pk", "p", "-o", "out", code=1)

    assert "expired" in result.err and "Sign in again" in result.err and "dynamop resume 1" in result.err


def test_a_credential_process_runs_again_on_expiry_and_once_for_all_calls(table, proxy):
    keys = {"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "hush", "Expiration": stamp(3600)}
    Path("keys.json").write_text(json.dumps(keys))
    Path("vault.py").write_text("open('runs', 'a').write('x'); print(open('keys.json').read())")
    profile(f"credential_process = {sys.executable} -S vault.py\n")

    def lock_the_vault(call):
        if call.writes():
            Path("keys.json").write_text("hush")
            expire(proxy, "PROCESS")

    proxy.before = lock_the_vault
    spec = DeleteSpec(table=table.name, selection=Selection(filter="n >= 0"), force=True, connection=WORK)
    job = jobs.run(spec, state="failed")

    assert "Cannot sign in with the profile work" in str(job.error) and "hush" not in str(job.error)
    assert Path("runs").read_text() == "xx"


def test_an_assumed_role_is_renewed_before_it_expires(table, proxy, sign_in, monkeypatch):
    profile(ROLE)
    sign_in.lifetime = 60
    monkeypatch.setattr(transport, "_KEYS_CHECKED_EVERY", 0)

    jobs.run(export(table))

    assert len(keys_used(proxy)) > 1 and all(call.headers["x-amz-security-token"] for call in proxy.log)


def test_an_mfa_code_is_asked_once_and_serves_detached_jobs_too(table, proxy, sign_in):
    profile(ROLE + MFA)
    with pytest.raises(NotConnected, match="needs an MFA code"):
        jobs.plan(export(table))

    session = Session("tables", "--profile", "work")
    session.answers("mfa/me: ", "123456")
    assert table.name in session.ends()
    job = start_detached(jobs.plan(export(table)))
    wait_until(lambda: not job.is_locked())

    assert job.look()[0] == "done" and keys_used(proxy) == ["KEY1"]
    assert [request["TokenCode"] for request in sign_in.requests] == ["123456"]
    assert len(list(Path.home().glob(".aws/cli/cache/*.json"))) == 1
    assert not any("hush" in path.read_text() for path in job.path.iterdir())


def test_an_mfa_session_that_ends_in_mid_job_asks_again(table, proxy, sign_in):
    def end_the_session():
        (cached,) = Path.home().glob(".aws/cli/cache/*.json")
        entry = json.loads(cached.read_text())
        entry["Credentials"]["Expiration"] = stamp(-1)
        cached.write_text(json.dumps(entry))
        expire(proxy, "KEY1")

    profile(ROLE + MFA)
    on_second_page(proxy, end_the_session)

    session = Session("export", "-t", table, "--pk", "p", "-o", "out", "--profile", "work")
    session.answers("mfa/me: ", "111111")
    session.sees("mfa/me: ")
    with pytest.raises(pexpect.TIMEOUT):  # No progress line is drawn over the prompt.
        session.child.expect_exact("written", timeout=0.7)
    session.child.sendline("222222")
    session.ends()

    assert keys_used(proxy) == ["KEY1", "KEY2"] and len(jobs.read_lines("out")) == 30


def test_an_sso_token_that_expires_stops_the_job_which_resumes_after_signing_in(table, proxy, sign_in):
    def token(lifetime):
        name = hashlib.sha1(sign_in.url.encode()).hexdigest()
        aws_file(f"sso/cache/{name}.json", json.dumps({"accessToken": "hush", "expiresAt": stamp(lifetime)}))

    profile(
        f"sso_start_url = {sign_in.url}\nsso_region = us-east-1\n"
        "sso_account_id = 123456789012\nsso_role_name = ops\n"
    )
    token(3600)
    on_second_page(proxy, lambda: (token(-60), expire(proxy, "KEY1")))

    job = jobs.run(export(table), state="failed")
    assert "aws sso login --profile work" in str(job.error)

    token(3600)
    jobs.resume(job)
    assert [item["n"] for item in jobs.read_lines("out")] == list(range(30))
