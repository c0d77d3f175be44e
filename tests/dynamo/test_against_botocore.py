"""The transport signs and addresses a call just as botocore would. Nothing here is sent."""

import calendar
import time
from pathlib import Path

import boto3
import pytest

from dynamop.dynamo.credentials import Account
from dynamop.dynamo.signing import Keys, Signer
from dynamop.model.connection import Connection


class Prepared(Exception):
    pass


def botocores_request(region):
    def intercept(request, **_):
        raise Prepared(request)

    client = boto3.Session().client("dynamodb", region_name=region)
    client.meta.events.register("before-send", intercept)
    with pytest.raises(Prepared) as raised:
        client.scan(TableName="東京")
    return raised.value.args[0]


@pytest.mark.parametrize(
    ("region", "variables", "url"),
    [
        ("eu-west-1", {}, "https://dynamodb.eu-west-1.amazonaws.com/"),
        ("cn-north-1", {"AWS_SESSION_TOKEN": "a/b+c="}, "https://dynamodb.cn-north-1.amazonaws.com.cn/"),
        ("us-east-1", {"AWS_USE_FIPS_ENDPOINT": "true"}, "https://dynamodb-fips.us-east-1.amazonaws.com/"),
        ("us-east-1", {"AWS_USE_DUALSTACK_ENDPOINT": "true"}, "https://dynamodb.us-east-1.api.aws/"),
        (
            "us-east-1",
            {"AWS_ACCOUNT_ID": "123456789012"},
            "https://123456789012.ddb.us-east-1.amazonaws.com/",
        ),
        ("us-east-1", {"AWS_ENDPOINT_URL_DYNAMODB": "http://127.0.0.1:9/a/b"}, "http://127.0.0.1:9/a/b"),
        ("us-east-1", {"AWS_ENDPOINT_URL": "https://LocalHost:443"}, "https://LocalHost:443/"),
        ("us-east-1", {"AWS_ENDPOINT_URL": "http://[::1]:9"}, "http://[::1]:9/"),
    ],
)
def test_the_same_endpoint_and_signature(monkeypatch, region, variables, url):
    # AWS's names are only worked out, and any attempt to connect fails the test.
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("a connection was tried"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    theirs, account = botocores_request(region), Account(Connection(region=region), None)
    endpoint = account.endpoint()
    assert endpoint.url == theirs.url and endpoint.url.rstrip("/") == url.rstrip("/")
    assert endpoint.at_aws == (not any("ENDPOINT_URL" in name for name in variables))

    now = calendar.timegm(time.strptime(theirs.headers["X-Amz-Date"].decode(), "%Y%m%dT%H%M%SZ"))
    ours = Signer(account.keys(), endpoint.url, endpoint.signing_region).headers("Scan", theirs.body, now)

    assert f"Authorization: {theirs.headers['Authorization'].decode()}" in ours


def test_the_region_comes_from_the_flag_then_the_variable_then_the_profile(monkeypatch):
    Path("config").write_text("[default]\nregion = eu-north-1\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")

    def region(**flags):
        return Account(Connection(**flags), None).endpoint().signing_region

    assert (region(region="eu-west-2"), region()) == ("eu-west-2", "us-east-1")
    monkeypatch.delenv("AWS_REGION")
    assert region() == "eu-north-1"


def test_keys_never_show_themselves():
    assert "hush" not in f"{Keys('hush', 'hush', 'hush')!r}"
