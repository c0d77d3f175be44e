"""A loopback proxy before the real emulator, which fails calls in the ways that DynamoDB and networks do.

    proxy.fail("throttle", "lost", share=0.25)      # seeded; any of FAULTS
    proxy.denied.add("Scan")                        # AccessDeniedException
    proxy.expired = True                            # or a set of access keys
    proxy.before = lambda call: ...                 # may return a fault, "invalid" or "empty"
    proxy.after = lambda call: ...                  # once the emulator has answered, before the client knows
    proxy.calls("BatchWriteItem")                   # the log
    proxy.writes("delete")                          # of either carrier; also "put" and "update"
    proxy.statement_error = lambda statement: ...   # may return a code, to answer in its place inside a 200
    proxy.page_items = 10                           # short pages, as from a large table

Statements are denied by their IAM actions, such as PartiQLDelete. The statement with which a job tries the
endpoint is logged as the operation "Probe".

A "stall" lasts until the client hangs up, so set DYNAMOP_TIMEOUT to something short.
"""

import contextlib
import http.client
import json
import random
import select
import socket
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.statements import carry_out, table_of

FAULTS = ("unprocessed", "throttle", "500", "lost", "junk", "checksum", "stall")
WRITES = ("BatchExecuteStatement", "BatchWriteItem", "PutItem", "UpdateItem", "DeleteItem")
PARTIQL = {"INSERT": "PartiQLInsert", "UPDATE": "PartiQLUpdate", "DELETE": "PartiQLDelete"}
_KINDS = {"PutItem": "put", "PartiQLInsert": "put", "BatchWriteItem": "put"}
_KINDS |= {
    "UpdateItem": "update",
    "PartiQLUpdate": "update",
    "DeleteItem": "delete",
    "PartiQLDelete": "delete",
}
_STATEMENT_ERRORS = (
    "ThrottlingError",
    "ProvisionedThroughputExceeded",
    "TransactionConflict",
    "InternalServerError",
)
_JUNK = (b"<html>Sign in to the Wi-Fi</html>", b"{}", b"", b'{"Items":[', b"[]", b"\xff\xfe")


@dataclass
class Call:
    operation: str
    request: dict
    headers: dict
    body: bytes
    fault: str | None = None

    @property
    def actions(self):
        """What IAM must allow."""
        if self.operation == "BatchExecuteStatement":
            return {PARTIQL[statement["Statement"][:6]] for statement in self.request["Statements"]}
        return {self.operation}

    @property
    def table(self):
        statements, items = self.request.get("Statements"), self.request.get("RequestItems")
        return (
            table_of(statements[0])
            if statements
            else next(iter(items))
            if items
            else self.request.get("TableName")
        )

    def writes(self, *kinds):
        return any(
            action in _KINDS and _KINDS[action] in (kinds or _KINDS.values()) for action in self.actions
        )

    @property
    def access_key(self):
        return self.headers["authorization"].split("Credential=")[1].split("/")[0]


def refusal(code, message, status=400):
    return status, json.dumps(
        {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": message}
    ).encode()


class Proxy:
    def __init__(self, upstream, tls=None, adds_statements=False):
        """`tls` is a server's SSLContext. `adds_statements` is for an emulator that lacks them."""
        self.adds_statements, self.statement_error, self._key_names = adds_statements, None, {}
        self.upstream = urlsplit(upstream).netloc
        self.log, self.denied, self.expired = [], set(), False
        self.before = self.after = self.page_items = None
        self.before_runs_alone, self._hooked = False, threading.Lock()
        self.errors = []  # Raised by hooks, which run in the proxy's threads.
        self.fail()
        self._lock, self._busy = threading.Condition(), 0
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self.settle()
        if self.errors:
            raise self.errors[0]

    def fail(self, *faults, share=0.25, seed=0, operations=None):
        """From now on, fail this share of the calls, each in one of these ways. With none, stop failing."""
        assert set(faults) <= set(FAULTS)
        self._faults, self._share, self._operations = faults, share, operations
        self._random = random.Random(seed)

    def calls(self, *operations):
        return [call for call in self.log if call.operation in operations]

    def writes(self, *kinds):
        return [call for call in self.log if call.writes(*kinds)]

    def settle(self):
        """Wait until the emulator has answered all that was sent, as after killing a client."""
        with self._lock:
            self._lock.wait_for(lambda: not self._busy, 30)

    @contextlib.contextmanager
    def _working(self):
        with self._lock:
            self._busy += 1
        try:
            yield
        except Exception as error:
            self.errors.append(error)
            raise
        finally:
            with self._lock:
                self._busy -= 1
                self._lock.notify_all()

    def answer(self, call):
        """The status and the body. The call's fault says what else is to befall them."""
        with self._working():
            self.log.append(call)
            with self._hooked if self.before_runs_alone else contextlib.nullcontext():
                call.fault = self.before(call) if self.before else None
            if call.fault == "invalid":
                return refusal("ValidationException", "One or more parameter values were invalid")
            if call.fault == "empty":
                return 200, b"{}"
            if call.fault not in FAULTS:
                is_open = self._faults and call.operation in (self._operations or [call.operation])
                fails = is_open and self._random.random() < self._share
                call.fault = self._random.choice(self._faults) if fails else None
            if self.expired is True or (self.expired and call.access_key in self.expired):
                return refusal("ExpiredTokenException", "The security token in the request is expired")
            if call.headers["x-amz-target"].split(".")[1] in self.denied:
                return refusal("AccessDeniedException", "User: test is not authorized to do that")
            if call.fault == "throttle":
                return refusal("ProvisionedThroughputExceededException", "Too many requests")
            failure = refusal("InternalServerError", "Internal server error", 500)
            if len(call.body) % 4 == 0:
                failure = 408, b"A proxy gave up waiting"
            if call.fault == "junk":
                failure = 200, self._random.choice(_JUNK)
            if call.fault in ("500", "junk") and self._random.random() < 0.5:  # The others are done first.
                return failure
            status, body = self.serve(call)
            if self.after:
                self.after(call)
            return failure if call.fault in ("500", "junk") else (status, body)

    def serve(self, call):
        """The emulator's answer to a call that was let through."""
        if "Statements" in call.request:
            return self._statements(call)
        return self._partly(call) if call.fault == "unprocessed" else self._forward(call)

    def _forward(self, call, request=None, operation=None):
        if self.page_items and call.operation in ("Scan", "Query"):
            limit = min(self.page_items, call.request.get("Limit", self.page_items))
            request = call.request | {"Limit": limit}
        headers = {name: call.headers[name] for name in ("authorization", "content-type", "x-amz-target")}
        headers |= {"x-amz-target": f"DynamoDB_20120810.{operation}"} if operation else {}
        with contextlib.closing(http.client.HTTPConnection(self.upstream)) as upstream:
            upstream.request("POST", "/", json.dumps(request).encode() if request else call.body, headers)
            reply = upstream.getresponse()
            return reply.status, reply.read()

    def _statements(self, call):
        """With a fault, some statements fail alone, and a reply is lost when only some were carried out."""
        errors, taken = {}, []
        for at, statement in enumerate(call.request["Statements"]):
            code = (
                self.statement_error(statement)
                if self.statement_error and call.operation != "Probe"
                else None
            )
            if PARTIQL[statement["Statement"][:6]] in self.denied:
                code = "AccessDenied"
            elif (
                call.fault in ("unprocessed", "lost")
                and call.operation != "Probe"
                and self._random.random() < 0.3
            ):
                code = self._random.choice(_STATEMENT_ERRORS)
            if code:
                errors[at] = {"Error": {"Code": code, "Message": "As the proxy was told"}}
            if not code or (code == "InternalServerError" and self._random.random() < 0.5):
                taken.append(at)
        sent = [call.request["Statements"][at] for at in taken]
        if self.adds_statements or not sent:
            status, reply = 200, {"Responses": [self._carry_out(call, statement) for statement in sent]}
        else:
            status, body = self._forward(call, call.request | {"Statements": sent})
            if status != 200:
                return status, body
            reply = json.loads(body)
        answers = dict(zip(taken, reply["Responses"], strict=True)) | errors
        return status, json.dumps(reply | {"Responses": [answers[at] for at in sorted(answers)]}).encode()

    def _carry_out(self, call, statement):
        def ask(operation, request):
            return json.loads(self._forward(call, request, operation)[1])

        if (table := table_of(statement)) not in self._key_names:
            keys = ask("DescribeTable", {"TableName": table})["Table"]["KeySchema"]
            self._key_names[table] = [key["AttributeName"] for key in keys]
        return carry_out(statement, self._key_names[table], ask)

    def _partly(self, call):
        """Hand some of a batch back, always its fifth, tenth and so on, and perhaps all."""
        if call.operation not in ("BatchWriteItem", "BatchGetItem"):
            call.fault = None
            return self._forward(call)
        ((table, asked),) = call.request["RequestItems"].items()
        is_write = call.operation == "BatchWriteItem"
        taken, left = [], []
        for number, entry in enumerate(asked if is_write else asked["Keys"], 1):
            (left if number % 5 == 0 or self._random.random() < 0.2 else taken).append(entry)

        def batch(entries):
            return {table: entries if is_write else asked | {"Keys": entries}} if entries else {}

        status, body = 200, b'{"Responses":{}}'
        if taken:
            status, body = self._forward(call, call.request | {"RequestItems": batch(taken)})
        if status == 200:
            field = "UnprocessedItems" if is_write else "UnprocessedKeys"
            body = json.dumps(json.loads(body) | {field: batch(left)}).encode()
        return status, body


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *_):
        """Clients hang up and are killed, on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(headers["x-amz-target"].split(".")[1], json.loads(sent), headers, sent)
        if "Statements" in call.request and "ReturnConsumedCapacity" not in call.request:
            call.operation = "Probe"
        status, body = self.server.proxy.answer(call)
        if call.fault in ("lost", "stall"):
            if call.fault == "stall":
                select.select([self.connection], [], [], 120)
            elif len(sent) % 2:  # Some get as far as a reply's first line.
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n")
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        checksum = zlib.crc32(body)
        if call.fault == "checksum" and status == 200:  # Still JSON, so that only the checksum can tell.
            body = body.replace(b'"S":"', b'"S":"X').replace(b'"S": "', b'"S": "X') + b" "
        self.send_response(status)
        self.send_header("Content-Type", "application/x-amz-json-1.0")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("x-amz-crc32", str(checksum))
        self.end_headers()
        self.wfile.write(body)
