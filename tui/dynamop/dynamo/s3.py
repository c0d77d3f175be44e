"""S3 as a store of files, with the job's own profile and region. Every call blocks."""

import fnmatch
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from boto3.s3.transfer import TransferConfig, create_transfer_manager
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dynamop.dynamo.credentials import Account
from dynamop.model.errors import DynamopError, UsageError

_RANGE_BYTES = 8 << 20
_ATTEMPTS = 5
_CAUSES = {
    "404": ("there is no such object", "Check the URL"),
    "NoSuchKey": ("there is no such object", "Check the URL"),
    "NoSuchBucket": ("there is no such bucket", "Check the URL"),
    "403": ("access is denied", "Check the profile's S3 permissions"),
    "AccessDenied": ("access is denied", "Check the profile's S3 permissions"),
    "PreconditionFailed": ("it changed while it was being read", "Start a new job"),
}


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError) as error:
        code = error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else ""
        advice = "Check the URL, the profile and the network"
        raise DynamopError(f"Cannot use {path}", *_CAUSES.get(code, (str(error), advice))) from error


def _located(path: str) -> dict[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    if not bucket:
        raise UsageError(f"Cannot use {path}", "it names no bucket", "Write s3://BUCKET/KEY")
    return {"Bucket": bucket, "Key": key}


class _Object(io.RawIOBase):
    """One version of an object, read in ranges, so that a slow job holds no connection open."""

    def __init__(self, client: Any, path: str, size: int, tag: str) -> None:
        self._client, self._path, self._size, self._tag = client, path, size, tag
        self._at = self._held_at = 0
        self._held = b""

    def close(self) -> None:
        self._held = b""
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        if not 0 <= self._at - self._held_at < len(self._held):
            self._held_at, self._held = self._at, self._fetch()
        part = memoryview(self._held)[self._at - self._held_at :][: len(buffer)]
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)

    def _fetch(self, attempts: int = _ATTEMPTS) -> bytes:
        wanted = f"bytes={self._at}-{min(self._at + _RANGE_BYTES, self._size) - 1}"
        with _explained(self._path):
            body = self._client.get_object(**_located(self._path), Range=wanted, IfMatch=self._tag)["Body"]
            try:
                return bytes(body.read())
            except BotoCoreError:  # botocore retries a request, but not a body that breaks off.
                if attempts == 1:
                    raise
        return self._fetch(attempts - 1)


class S3:
    def __init__(self, account: Account) -> None:
        self._account = account

    @cached_property
    def _client(self) -> Any:
        """The connection's endpoint is DynamoDB's. S3's comes from the AWS CLI's variables and files."""
        self._account.keys()  # Says how to sign in, if that is needed.
        config = Config(retries={"mode": "standard", "total_max_attempts": _ATTEMPTS})
        return self._account.session().create_client("s3", self._account.connection.region, config=config)

    def open(self, path: str) -> tuple[io.BufferedReader, int, str]:
        with _explained(path):
            head = self._client.head_object(**_located(path))
        size, tag = head["ContentLength"], head["ETag"]
        return io.BufferedReader(_Object(self._client, path, size, tag)), size, tag

    def is_file(self, path: str) -> bool:
        if not _located(path)["Key"] or path.endswith("/"):
            return False
        with _explained(path):
            try:
                self._client.head_object(**_located(path))
            except ClientError as error:
                if error.response["Error"]["Code"] in ("404", "NoSuchKey", "NoSuchBucket"):
                    return False
                raise
        return True

    def check_destination(self, path: str) -> None:
        if not _located(path)["Key"] or path.endswith("/"):
            raise UsageError(f"Cannot write {path}", "it names no object", "Write s3://BUCKET/KEY")
        with _explained(path):
            try:
                self._client.head_bucket(Bucket=_located(path)["Bucket"])
            except ClientError as error:  # A profile may be allowed to write but not to list.
                if error.response["Error"]["Code"] in ("404", "NoSuchBucket"):
                    raise DynamopError(f"Cannot use {path}", *_CAUSES["NoSuchBucket"]) from error

    def find(self, path: str) -> list[str]:
        bucket, pattern = _located(path).values()
        prefix = re.split(r"[*?[]", pattern)[0]
        is_folder = prefix == pattern
        if is_folder and prefix:
            prefix = prefix.rstrip("/") + "/"

        def matches(key: str) -> bool:
            is_as_deep = "**" in pattern or key.count("/") == pattern.count("/")
            return is_as_deep and fnmatch.fnmatchcase(key, pattern.replace("**/", "*"))

        with _explained(path):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            keys = [entry["Key"] for page in pages for entry in page.get("Contents", ())]
        return [f"s3://{bucket}/{key}" for key in keys if key[-1] != "/" and (is_folder or matches(key))]

    def put(self, draft: str, path: str) -> None:
        with _explained(path), create_transfer_manager(self._client, TransferConfig()) as transfers:
            transfers.upload(draft, *_located(path).values()).result()
        os.unlink(draft)

    def keep(self, path: str, copy: str) -> None:
        with _explained(copy), create_transfer_manager(self._client, TransferConfig()) as transfers:
            transfers.copy(_located(path), *_located(copy).values()).result()

    def remove(self, path: str) -> None:
        with _explained(path):
            self._client.delete_object(**_located(path))
