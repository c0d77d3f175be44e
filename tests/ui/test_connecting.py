"""Connections that are missing, wrong or restricted. The screen stays usable through each."""

import asyncio
import socket
from pathlib import Path

import pytest

from tests.support.proxy import WRITES


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("unset", "cause"),
    [("AWS_ACCESS_KEY_ID", "no AWS credentials were found"), ("AWS_REGION", "no AWS region")],
)
async def test_without_a_set_up_it_explains_and_offers_the_demo(opens, monkeypatch, unset, cause):
    monkeypatch.delenv(unset)
    async with opens(sees=cause) as user:
        await user.sees("Connect to DynamoDB", "aws configure sso")
        await user.presses("d")
        await user.until(lambda: user.app.return_value == "demo")


async def test_an_unreachable_endpoint_is_switched_in_place(opens, people, monkeypatch, emulator_url):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
        async with opens(sees="Cannot reach DynamoDB") as user:
            await user.presses("c")
            await user.sees("Endpoint")
            await user.presses("up")
            await user.types(emulator_url)
            await user.presses("enter")
            await user.sees(people.name, emulator_url.removeprefix("http://"))


async def test_a_wrong_table_name_suggests_the_right_one(opens, people):
    async with opens(people.name + "x", size=(120, 30), sees=f"Try {people}") as user:
        await user.presses("1", "enter")
        await user.sees("▸p000")


async def test_a_table_opens_by_name_when_listing_is_denied(opens, people, proxy):
    proxy.denied.add("ListTables")
    async with opens(sees="dynamodb:ListTables is denied") as user:
        await user.presses("t")
        await user.picks(people.name)
        await user.sees("▸p000")


async def test_a_profile_marked_production_and_read_only(opens, people, proxy, home, monkeypatch):
    write(Path.home() / ".aws/config", "[profile live]\naws_access_key_id=a\naws_secret_access_key=b\n")
    write(home / "settings.toml", "[profiles.live]\nread_only = true\nproduction = true\n")
    async with opens(people) as user:
        assert "PRODUCTION" not in user.screen
        await user.presses("c")
        await user.sees("Profiles: live")
        await user.types("live")
        await user.presses("enter")
        await user.sees("dynamop · live", "PRODUCTION", "READ-ONLY", people.name)
        await user.presses("enter")
        await user.sees("▸p000")
        await user.presses("D")
        await user.sees("read-only here")
    assert not proxy.calls(*WRITES)


async def test_the_mfa_code_is_asked_for_in_a_dialog(opens, people):
    async with opens(people) as user:
        asking = asyncio.create_task(asyncio.to_thread(user.app._ask_for_code, "Enter MFA code for me: "))
        await user.sees("Enter MFA code for me")
        await user.types("123456")
        await user.presses("enter")
        assert await asking == "123456"
