"""Which table a name leads to. A bare name means the signer's own account; an ARN says which."""

import re
from typing import NamedTuple

TABLE_NAME = "[A-Za-z0-9_.-]{3,255}"
_ARN = re.compile(rf"arn:([a-z-]+):dynamodb:([a-z0-9-]+):([0-9]+):table/({TABLE_NAME})")


class TableArn(NamedTuple):
    partition: str
    region: str
    account: str
    name: str

    def __str__(self) -> str:
        return f"arn:{self.partition}:dynamodb:{self.region}:{self.account}:table/{self.name}"


class TableIdentity(NamedTuple):
    arn: TableArn | None  # None for a table that is yet to be made.
    id: str  # Differs when the table was made again.


def parse_arn(text: str) -> TableArn | None:
    match = _ARN.fullmatch(text)
    return TableArn(*match.groups()) if match else None


def bare_name(name: str) -> str:
    """A table's own name, given that or its ARN."""
    return arn.name if (arn := parse_arn(name)) else name
