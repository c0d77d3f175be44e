"""STS and the SSO portal on loopback. Each sign-in gives new keys: KEY1, KEY2 and so on."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


def stamp(seconds_from_now):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds_from_now))


class SignIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests, self.lifetime = f"http://127.0.0.1:{self.server_port}", [], 3600
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _new_key(self, request):
        self.server.requests.append(request)
        return f"KEY{len(self.server.requests)}"

    def _reply(self, text):
        self.send_response(200)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        keys = {"accessKeyId": self._new_key(self.path), "secretAccessKey": "hush", "sessionToken": "hush"}
        expiration = int(time.time() + self.server.lifetime) * 1000
        self._reply(json.dumps({"roleCredentials": keys | {"expiration": expiration}}))

    def do_POST(self):
        key = self._new_key(dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        self._reply(
            f"<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{key}</AccessKeyId>"
            "<SecretAccessKey>hush</SecretAccessKey><SessionToken>hush</SessionToken>"
            f"<Expiration>{stamp(self.server.lifetime)}</Expiration>"
            "</Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
