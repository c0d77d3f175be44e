"""Sign-in, networks, S3 and disks, where AWS and real machines differ from the emulators."""

import errno
import fcntl
import hashlib
import json
import os
import ssl
import time
import uuid
from pathlib import Path

import boto3
import pytest
import trustme

from dynamop.dynamo.credentials import Account
from dynamop.engine.specs.kinds import DeleteSpec, ExportSpec
from dynamop.model.connection import Connection
from tests.support import jobs
from tests.support.proxy import Proxy
from tests.support.s3 import s3_server
from tests.support.scale import scaled
from tests.support.sign_in import stamp


def aws_file(name, text):
    (path := Path.home() / ".aws" / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def profiles(**keys):
    texts = (f"[{name}]\naws_access_key_id={key}\naws_secret_access_key=hush\n" for name, key in keys.items())
    aws_file("credentials", "".join(texts))


def test_aws_profile_wins_over_aws_default_profile_but_not_over_keys(monkeypatch):
    profiles(dev="DEV", prod="PROD")
    monkeypatch.setenv("AWS_PROFILE", "dev")
    monkeypatch.setenv("AWS_DEFAULT_PROFILE", "prod")
    assert Account(Connection(), None).keys().access_key == "test"

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    account = Account(Connection(), None)
    assert (account.keys().access_key, account.endpoint().resolved.profile) == ("DEV", "dev")


def test_an_aws_login_profile_signs_in():
    session = "arn:aws:iam::111111111111:user/me"
    keys = {"accessKeyId": "LOGIN", "secretAccessKey": "hush", "sessionToken": "hush"}
    keys |= {"accountId": "111111111111", "expiresAt": stamp(7200)}
    token = {"accessToken": keys, "refreshToken": "hush", "dpopKey": "hush", "clientId": "cli"}
    aws_file("config", f"[profile me]\nlogin_session = {session}\n")
    aws_file(f"login/cache/{hashlib.sha256(session.encode()).hexdigest()}.json", json.dumps(token))

    assert Account(Connection(profile="me"), None).keys().access_key == "LOGIN"


@pytest.mark.parametrize("region", ["cn-north-1", "eusc-de-east-1", "us-iso-east-1", "eu-isoe-west-1"])
def test_every_partitions_endpoint_counts_as_aws(monkeypatch, region):
    """Finding an endpoint sends nothing."""
    assert not Account(Connection(region=region), None).endpoint().at_aws
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert Account(Connection(region=region), None).endpoint().at_aws


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("127.0.0.1", "http://127.0.0.1:80"),
        ("https://me:1@127.0.0.1/", "https://me:1@127.0.0.1:443/"),
        ("http://[::1]", "http://[::1]:80"),
        ("127.0.0.1:3128", "http://127.0.0.1:3128"),
    ],
)
def test_a_proxy_without_a_port_has_its_schemes(monkeypatch, given, used):
    monkeypatch.setenv("HTTP_PROXY", given)
    assert Account(Connection(), None).endpoint().proxy == used


def test_a_slow_tls_handshake_is_waited_for(emulator_url, dynamo, monkeypatch):
    class SlowHandshake(ssl.SSLSocket):
        def do_handshake(self):
            time.sleep(scaled(1.5, 5.3))
            super().do_handshake()

    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    context.sslsocket_class, table = SlowHandshake, dynamo.table()
    monkeypatch.setenv("AWS_CA_BUNDLE", "ca.pem")
    monkeypatch.setenv("DYNAMOP_TIMEOUT", scaled("0.5", "20"))
    with Proxy(emulator_url, context) as endpoint:
        connection = Connection(endpoint_url=endpoint.url)
        assert table.name in jobs.in_workspace(lambda workspace: workspace.table_names(connection))


@pytest.mark.parametrize("is_supported", [True, False])
def test_a_backup_and_a_checkpoint_are_fully_synced_on_macos(dynamo, monkeypatch, is_supported):
    full_sync, plain, synced = 51, fcntl.fcntl, set()

    def as_on_macos(descriptor, command, *rest):
        if command != full_sync:
            return plain(descriptor, command, *rest)
        synced.add(os.fstat(descriptor).st_ino)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        return 0

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", full_sync, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", as_on_macos)
    job = jobs.run(DeleteSpec(table=dynamo.table().put({"id": "a"}).name, all=True, force=True))

    assert {(job.folder.path / name).stat().st_ino for name in ("backup.jsonl", "checkpoint.json")} <= synced


@pytest.fixture
def bucket(monkeypatch):
    """Its `refuse` sees dynamop's requests, as for `s3_server`."""

    def refuse(request):
        return "Credential=owner" not in request.headers["Authorization"] and bucket.refuse(request)

    with s3_server(refuse) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", url)
        s3 = boto3.Session("owner", "hush").resource("s3", "us-east-1", endpoint_url=url)
        bucket = s3.Bucket(f"b-{uuid.uuid4().hex[:8]}")
        bucket.create()
        yield bucket


@pytest.fixture
def export(dynamo, proxy, bucket):
    profiles(work="OLD")
    proxy.page_items, table = 5, dynamo.table().put(*({"id": str(n)} for n in range(30)))
    return ExportSpec(table=table.name, output=f"s3://{bucket.name}/a.jsonl", connection=Connection("work"))


def lines(bucket):
    return bucket.Object("a.jsonl").get()["Body"].read().splitlines()


def interrupted(export, proxy, state):
    def started(job):
        stop = jobs.stopper(job)
        proxy.before = lambda call: len(proxy.calls("Scan")) == 3 and stop()

    job, proxy.before = jobs.run(export, state=state, started=started), None
    return job


def test_an_upload_uses_credentials_that_were_renewed_meanwhile(export, proxy, bucket):
    def refuse(request):
        return proxy.calls("Scan") and "=OLD/" in request.headers["Authorization"] and (400, "ExpiredToken")

    bucket.refuse, proxy.before = refuse, lambda call: call.operation == "Scan" and profiles(work="NEW")
    jobs.run(export)
    assert len(lines(bucket)) == 30


def test_an_export_stops_and_resumes_without_list_bucket(export, proxy, bucket):
    def refuse(request):
        key = request.path.strip("/").partition("/")[2]
        is_read = request.method in ("GET", "HEAD")
        return is_read and key not in [it.key for it in bucket.objects.all()] and (403, "AccessDenied")

    bucket.refuse = refuse
    job = interrupted(export, proxy, "stopped")
    assert 0 < len(lines(bucket)) < 30
    jobs.resume(job)
    assert len(lines(bucket)) == 30


def test_part_of_an_export_does_not_replace_an_object_that_may_not_be_read(export, proxy, bucket):
    bucket.put_object(Key="a.jsonl", Body=b"precious")
    bucket.refuse = lambda request: request.method in ("GET", "HEAD") and (403, "AccessDenied")

    job = interrupted(export, proxy, "failed")
    assert "s3:GetObject" in str(job.error) and lines(bucket) == [b"precious"]
