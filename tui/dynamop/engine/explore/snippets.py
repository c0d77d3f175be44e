"""A query as an AWS CLI command, or as boto3 code."""

import base64
import re
from typing import Any

import orjson
from msgspec.structs import replace

from dynamop.engine.specs.command_line import arguments, shell_word
from dynamop.model.connection import Connection
from dynamop.model.errors import UsageError
from dynamop.model.selection import Access


def _request(access: Access) -> tuple[str, dict[str, Any]]:
    if access.local is not None:
        raise UsageError(
            "Cannot copy this query as one request",
            "DynamoDB would refuse or misjudge part of its filter, which dynamop applies itself",
            "Copy it as a dynamop command",
        )
    return "query" if access.is_query else "scan", access.request()


def aws_command(access: Access, connection: Connection) -> str:
    operation, request = _request(access)
    words = ["aws", "dynamodb", operation]
    for name, value in request.items():
        flag = re.sub("(?=[A-Z])", "-", name).lower()
        if isinstance(value, bool):
            words.append(f"-{flag}" if value else f"--no{flag}")
        else:
            words += [f"-{flag}", value if isinstance(value, str) else orjson.dumps(value).decode()]
    return " ".join(map(shell_word, [*words, *arguments(replace(connection, read_only=False))]))


def boto3_code(access: Access, connection: Connection) -> str:
    operation, request = _request(access)
    # boto3 takes binary values as bytes, and would encode base64 a second time.
    for placeholder, value in request.get("ExpressionAttributeValues", {}).items():
        if "B" in value:
            request["ExpressionAttributeValues"][placeholder] = {"B": base64.b64decode(value["B"])}
    session = {"profile_name": connection.profile, "region_name": connection.region}
    settings = ", ".join(f"{name}={value!r}" for name, value in session.items() if value)
    endpoint = f", endpoint_url={connection.endpoint_url!r}" if connection.endpoint_url else ""
    return "\n".join(
        [
            "import boto3",
            "",
            f"client = boto3.Session({settings}).client('dynamodb'{endpoint})",
            f"pages = client.get_paginator({operation!r}).paginate(",
            *(f"    {name}={value!r}," for name, value in request.items()),
            ")",
            "for page in pages:",
            "    for item in page['Items']:",
            "        print(item)",
            "",
        ]
    )
