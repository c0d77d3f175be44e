"""The one place that sends DynamoDB calls: signed, checked, retried, and refused when read-only."""

import asyncio
import os
import random
import ssl
import time
import zlib
from collections.abc import Callable
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from dynamop import __version__
from dynamop.dynamo.credentials import Account, Endpoint
from dynamop.dynamo.gate import Gate
from dynamop.dynamo.refusals import CONFLICTS, EXPIRIES, Refusal
from dynamop.dynamo.signing import Signer
from dynamop.model.errors import DynamopError, NotConnected, UsageError, os_errors
from dynamop.model.usage import Usage

Reply = TypeVar("Reply")
_LOOK_UPS = {"ListTables", "DescribeTable", "DescribeTimeToLive"}
_READS = _LOOK_UPS | {"Scan", "Query", "GetItem", "BatchGetItem"}
_KEYS_CHECKED_EVERY = 30  # Seconds. botocore renews keys some minutes before they expire.
_SIGN_IN_PAUSE = 2


def _silence_allowed() -> float:
    """Seconds without a byte from the server after which a request is sent again."""
    text = os.environ.get("DYNAMOP_TIMEOUT") or "20"
    try:
        return max(0.05, float(text))
    except ValueError:
        raise UsageError("Cannot use DYNAMOP_TIMEOUT", f"{text!r} is not a number", "Give seconds") from None


async def back_off(attempt: int) -> None:
    await asyncio.sleep(random.uniform(0.5, 1) * min(1.0, 0.02 * 2 ** min(attempt, 10)))


class Transport:
    def __init__(self, account: Account, endpoint: Endpoint, read_only: bool, patience: float) -> None:
        """`patience` is how many seconds a call may go on failing before it gives up."""
        self.account, self.endpoint, self.read_only, self.patience = account, endpoint, read_only, patience
        self.gate = Gate()
        self.where = endpoint.resolved.endpoint_url or str(endpoint.resolved.region)
        self._url = URL(endpoint.url, encoded=True)
        self._signer: Signer | None = None
        self._signer_made = 0.0
        self._renewing = asyncio.Lock()
        self._sign_in_error: NotConnected | None = None
        self._next_sign_in = 0.0
        self._has_answered = False
        silence = _silence_allowed()
        self._timeout = aiohttp.ClientTimeout(total=None, sock_connect=5, sock_read=silence)
        self._upload_timeout = aiohttp.ClientTimeout(total=silence * 15, sock_connect=5, sock_read=silence)
        self._look_up_timeout = aiohttp.ClientTimeout(total=min(silence, 4))
        context: ssl.SSLContext | bool = True
        if self._url.scheme == "https":
            with os_errors(f"Cannot read the CA bundle {endpoint.ca_bundle}"):
                context = ssl.create_default_context(cafile=endpoint.ca_bundle)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=context),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"dynamop/{__version__}", "Accept-Encoding": "identity"},
            proxy=endpoint.proxy,
            read_bufsize=1 << 22,
        )

    async def close(self) -> None:
        await self._http.close()

    def check_writable(self) -> None:
        if self.read_only:
            raise DynamopError(
                "Cannot write",
                "dynamop is read-only here",
                "That comes from --read-only, DYNAMOP_READ_ONLY or the profile's settings; lift it to write",
            )

    async def call(
        self,
        operation: str,
        body: bytes,
        decode: Callable[[bytes], Reply],
        table: str | None = None,
        usage: Usage | None = None,
    ) -> Reply:
        """`decode` must refuse a body that lacks what the operation always returns."""
        if operation not in _READS:
            self.check_writable()
        usage = usage or Usage()
        failing_since, attempt, lost_reply, renewed = 0.0, 0, False, False
        while True:
            signer = await self._current_signer()
            patience = min(self.patience, 6) if operation in _LOOK_UPS else self.patience
            await self.gate.enter()
            began = time.monotonic()
            try:
                status, reply = await self._send(operation, body, signer)
                if status == 200:
                    decoded = decode(reply)
                    self.gate.answered(time.monotonic() - began)
                    return decoded
                refusal = Refusal(status, reply)
                trouble = refusal.message
            except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError, UnicodeError, _Corrupt) as error:
                refusal, trouble = None, _describe(error)
                if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                    patience = patience if self._has_answered else 0.3
                else:
                    lost_reply = True
            finally:
                self.gate.leave()
            if refusal is None or refusal.code in CONFLICTS:
                usage.retried += 1
            elif refusal.is_throttle:
                usage.throttled += 1
                self.gate.throttled()
                patience *= 10
            elif refusal.status >= 500:
                usage.retried += 1
                lost_reply = True
            elif refusal.code in EXPIRIES:
                if renewed:
                    raise self.account.expired()
                renewed = True
                await self._current_signer(refused=signer)
            else:
                raise refusal.error(operation, table, self.where, lost_reply)
            failing_since = failing_since or began
            if time.monotonic() - failing_since > patience and (attempt or not self._has_answered):
                raise DynamopError(
                    f"Cannot reach DynamoDB at {self.where}"
                    if refusal is None
                    else f"{operation} keeps failing",
                    trouble,
                    "Check the endpoint, the network and any proxy" if refusal is None else "Try again later",
                )
            await back_off(attempt)
            attempt += 1

    async def _send(self, operation: str, body: bytes, signer: Signer) -> tuple[int, bytes]:
        # The read timeout starts only once a request is written, which a large one may never be.
        timeout = self._upload_timeout if len(body) > 60_000 else self._timeout
        async with self._http.post(
            self._url,
            data=body,
            headers=signer.headers(operation, body, time.time()),
            timeout=self._look_up_timeout if operation in _LOOK_UPS else timeout,
            allow_redirects=False,
        ) as response:
            reply = await response.read()
        self._has_answered = True
        checksum = response.headers.get("x-amz-crc32")
        # moto sends a checksum of something else with its errors.
        if checksum is not None and response.status == 200 and checksum != str(zlib.crc32(reply)):
            raise _Corrupt("a reply failed its checksum")
        return response.status, reply

    async def _current_signer(self, refused: Signer | None = None) -> Signer:
        known = self._signer
        if known and known is not refused and time.monotonic() - self._signer_made < _KEYS_CHECKED_EVERY:
            return known
        async with self._renewing:
            if self._signer is None or self._signer is known:
                # Every call in flight comes here, and must not each ask for a code or run a process.
                if self._sign_in_error and time.monotonic() < self._next_sign_in:
                    raise self._sign_in_error
                try:
                    keys = await asyncio.to_thread(self.account.renewed_keys, refused is not None)
                except NotConnected as error:
                    self._sign_in_error, self._next_sign_in = error, time.monotonic() + _SIGN_IN_PAUSE
                    raise
                self._signer = Signer(keys, self.endpoint.url, self.endpoint.signing_region)
                self._signer_made = time.monotonic()
            return self._signer


class _Corrupt(Exception):
    pass


def _describe(error: Exception) -> str:
    """Why a request failed, in words that hold no header, body or proxy password."""
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, aiohttp.ClientSSLError):
        return "its TLS certificate is not trusted or the handshake failed (see AWS_CA_BUNDLE)"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f"the name {error.host} is not known"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"{error.host}:{error.port} cannot be connected to ({os.strerror(error.errno or 0).lower()})"
    if isinstance(error, aiohttp.ClientError):
        return "the connection was lost"
    return str(error) if isinstance(error, _Corrupt) else "its reply is not DynamoDB's"
