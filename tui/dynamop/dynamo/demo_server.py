"""The demo's emulator: moto, in a child process so that it does not hold up the screen."""

import base64
import os
import sys
import threading

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.dynamodb.models import dynamodb_backends
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

from dynamop.dynamo.demo_data import tables
from dynamop.model.values import Value


def _as_stored(value: Value) -> Value:
    """moto keeps binary as bytes, and would encode text a second time in some replies."""
    return {"B": base64.b64decode(value["B"])} if "B" in value else value


def _serve(descriptor: int) -> None:
    backend = dynamodb_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
    app = create_backend_app("dynamodb")
    client = app.test_client()
    for definition, items, ttl in tables():
        headers = {
            "X-Amz-Target": "DynamoDB_20120810.CreateTable",
            "Host": "dynamodb.us-east-1.amazonaws.com",
        }
        client.post("/", json=definition, headers=headers, content_type="application/x-amz-json-1.0")
        name = definition["TableName"]
        for item in items:  # Straight into the backend: through HTTP it would take seconds.
            backend.put_item(name, {key: _as_stored(value) for key, value in item.items()})
        if ttl:
            backend.update_time_to_live(name, {"Enabled": True, "AttributeName": ttl})
    # moto's tables are not safe to read and write at once, so it takes one request at a time.
    server = make_server("127.0.0.1", 0, app, fd=descriptor)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()  # Ends when dynamop does, however that happens.
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
