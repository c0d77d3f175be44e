"""Tables for tests, made and read without any of dynamop's code, so that they can judge it."""

import json
import urllib.error
import urllib.request
import uuid
from decimal import Decimal

AUTHORIZATION = "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/dynamodb/aws4_request, Signature=0"


class Typed(dict):
    """A value that is already DynamoDB's typed JSON."""


def typed(value):
    if isinstance(value, Typed):
        return dict(value)
    if isinstance(value, bool):
        return {"BOOL": value}
    if isinstance(value, int | float | Decimal):
        return {"N": str(value)}
    if isinstance(value, list):
        return {"L": [typed(element) for element in value]}
    if isinstance(value, dict):
        return {"M": {name: typed(child) for name, child in value.items()}}
    return {"NULL": True} if value is None else {"S": value}


def comparable(value):
    """A typed value as Python compares it by value: Decimals, frozensets and ("B", base64)."""
    ((kind, body),) = value.items()
    if kind == "M":
        return {name: comparable(child) for name, child in body.items()}
    if kind == "L":
        return [comparable(element) for element in body]
    if kind in ("SS", "NS", "BS"):
        return frozenset(comparable({kind[0]: member}) for member in body)
    if kind == "N":
        return Decimal(body)
    return ("B", body) if kind == "B" else None if kind == "NULL" else body


class Dynamo:
    def __init__(self, url):
        self.url, self.made = url, []

    def call(self, operation, **request):
        headers = {
            "X-Amz-Target": f"DynamoDB_20120810.{operation}",
            "Content-Type": "application/x-amz-json-1.0",
            "Authorization": AUTHORIZATION,
        }
        try:
            with urllib.request.urlopen(
                urllib.request.Request(self.url, json.dumps(request).encode(), headers)
            ) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{operation}: {error.read().decode()}") from None

    def table(self, *keys, name=None, indexes=None, local_indexes=None):
        """Keys are `name` or `name:N`. An index is `name: ("ALL" | "KEYS_ONLY" | [attributes], *keys)`."""
        keys, types = keys or ("id",), {}

        def schema(names):
            pairs = [(key[:-2], key[-1]) if key[-2:-1] == ":" else (key, "S") for key in names]
            types.update(pairs)
            return [
                {"AttributeName": n, "KeyType": k}
                for (n, _), k in zip(pairs, ("HASH", "RANGE"), strict=False)
            ]

        def secondary(index, projection, *names):
            included = {"ProjectionType": "INCLUDE", "NonKeyAttributes": projection}
            projected = {"ProjectionType": projection} if isinstance(projection, str) else included
            return {"IndexName": index, "KeySchema": schema(names), "Projection": projected}

        request = {"TableName": name or f"t-{uuid.uuid4().hex[:8]}", "KeySchema": schema(keys)}
        for field, given in (("GlobalSecondaryIndexes", indexes), ("LocalSecondaryIndexes", local_indexes)):
            if given:
                request[field] = [secondary(index, *parts) for index, parts in given.items()]
        definitions = [{"AttributeName": n, "AttributeType": t} for n, t in types.items()]
        self.call("CreateTable", BillingMode="PAY_PER_REQUEST", AttributeDefinitions=definitions, **request)
        return self.adopt(request["TableName"])

    def adopt(self, name):
        """A table that exists, to be dropped when the test ends."""
        self.made.append(name)
        key_schema = self.call("DescribeTable", TableName=name)["Table"]["KeySchema"]
        return Table(self, name, [key["AttributeName"] for key in key_schema])

    def drop_all(self):
        for name in set(self.made) & set(self.call("ListTables")["TableNames"]):
            self.call("DeleteTable", TableName=name)


class Table:
    def __init__(self, dynamo, name, key_names):
        self.dynamo, self.name, self.key_names = dynamo, name, key_names

    def __str__(self):
        return self.name

    def put(self, *items):
        for start in range(0, len(items), 25):
            requests = [{"PutRequest": {"Item": typed(item)["M"]}} for item in items[start : start + 25]]
            self.dynamo.call("BatchWriteItem", RequestItems={self.name: requests})
        return self

    def delete(self, **key):
        self.dynamo.call("DeleteItem", TableName=self.name, Key=typed(key)["M"])

    def scan(self):
        """Typed items, in the table's own order."""
        request = {"TableName": self.name, "ConsistentRead": True}
        while True:
            page = self.dynamo.call("Scan", **request)
            yield from page["Items"]
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def items(self):
        """Comparable items, sorted by key."""
        items = [comparable({"M": item}) for item in self.scan()]
        return sorted(items, key=lambda item: [item[name] for name in self.key_names])

    def column(self, name):
        return [item.get(name) for item in self.items()]

    def count(self):
        return sum(1 for _ in self.scan())
