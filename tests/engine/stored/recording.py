"""A recording: the job folders, files, tables and S3 objects that a release left behind.

    python -m tests.engine.stored.recording VERSION SOURCE [CASE…]

records the release whose `tui` folder is SOURCE, into the folder VERSION beside this file.
"""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
import zlib
from pathlib import Path

from tests.engine.stored.cases import BUCKET, CASES, ITEMS, NEW, A, B
from tests.support import cli
from tests.support.proxy import Proxy
from tests.support.s3 import s3_server
from tests.support.tables import Dynamo

HERE = Path(__file__).parent
_MODIFIED = 1_767_225_600  # An input is known by its size and time.
_UNKEPT = ("lock", "log", "output.log", "cluster.log")


def s3(url, method, key="", data=None):
    headers = {"Content-Type": "binary/octet-stream", "Authorization": "AWS test:test"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{url}/{BUCKET}/{key}", data, headers, method=method)
    ) as reply:
        return reply.read()


def _identity(table):
    about = table.dynamo.call("DescribeTable", TableName=table.name)["Table"]
    return f"{about['TableArn']}@{about['CreationDateTime']}"


def _particulars(root, url, tables):
    """What differs from one machine and run to the next, by the word that stands for it."""
    words = {f"@IDENTITY-{at}@": _identity(table) for at, table in enumerate(tables)}
    words |= {f"@ARN-{at}@": _identity(table).partition("@")[0] for at, table in enumerate(tables)}
    return words | {A: tables[0].name, B: tables[1].name, "@ROOT@": str(root), "@ENDPOINT@": url}


def _spool_names(texts, root):
    """A spool is named after its output's full path."""
    paths = sorted({path for text in texts for path in re.findall(r'"path":"(@ROOT@[^"]*)"', text)})
    return {
        f"spool-@{at}@": f"spool-{zlib.crc32(path.replace('@ROOT@', str(root)).encode()):08x}"
        for at, path in enumerate(path for path in paths if "/spool-" not in path)
    }


def _replaced(text, pairs):
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def _pack(root, url, tables, s3_url):
    texts, binaries = {}, {}
    hide = [(real, word) for word, real in _particulars(root, url, tables).items()]
    for path in sorted(root.rglob("*")):
        if path.is_file() and path.name not in _UNKEPT:
            try:
                texts[str(path.relative_to(root))] = _replaced(path.read_bytes().decode(), hide)
            except UnicodeError:
                binaries[str(path.relative_to(root))] = base64.b64encode(
                    zlib.compress(path.read_bytes())
                ).decode()
    keys = re.findall("<Key>(.*?)</Key>", s3(s3_url, "GET").decode())
    recording = {
        "texts": texts,
        "binaries": binaries,
        "tables": [json.dumps(list(table.scan()), separators=(",", ":")) for table in tables],
        "objects": {key: s3(s3_url, "GET", key).decode() for key in keys},
    }
    buffers = _spool_names(texts.values(), root)
    return _replaced(json.dumps(recording, indent=1), [(real, word) for word, real in buffers.items()]) + "\n"


def unpack(path, root, url, tables, s3_url=None):
    """Lay a recording out under `root`, in `home` and `work`, and fill the two empty tables."""
    text = path.read_text()
    text = _replaced(text, _spool_names(json.loads(text)["texts"].values(), root).items())
    recording, words = json.loads(text), _particulars(root, url, tables)
    show = sorted(words.items(), key=lambda pair: pair[0] not in (A, B))
    files = {name: _replaced(text, show).encode() for name, text in recording["texts"].items()}
    files |= {name: zlib.decompress(base64.b64decode(data)) for name, data in recording["binaries"].items()}
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
        os.utime(root / name, (_MODIFIED, _MODIFIED))
    for table, items in zip(tables, recording["tables"], strict=True):
        for item in json.loads(items):
            table.dynamo.call("PutItem", TableName=table.name, Item=item)
    for key, text in recording["objects"].items():
        s3(s3_url, "PUT", key, text.encode())


def _run(command, proxy, **options):
    proxy.log.clear()
    process = cli.start(*command.arguments, **options)
    sent = []

    def signal_once(_):
        if command.signal and not sent and len(proxy.calls(command.operation)) >= command.nth:
            sent.append(process.send_signal(command.signal))

    proxy.after = signal_once
    result = cli.finish(process)
    proxy.settle()
    assert result.code in ((-9, 130) if command.signal else (0,)), f"{command.line}: {result.err}"


def _record(case, source, dynamo, proxy, s3_url):
    tables = [dynamo.table("pk", "n:N", name=A).put(*ITEMS), dynamo.table("pk", "n:N", name=B)]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (work := root / "work").mkdir()
        (work / "in.jsonl").write_text("".join(json.dumps(item) + "\n" for item in NEW))
        (work / "in.csv").write_text("pk,n,v\n" + "".join(f"p,{it['n']},{it['v']}\n" for it in NEW))
        for path in work.iterdir():
            os.utime(path, (_MODIFIED, _MODIFIED))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
            "PYTHONPATH": source,
            "AWS_ENDPOINT_URL": proxy.url,
            "AWS_ENDPOINT_URL_S3": s3_url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DYNAMOP_HOME": str(root / "home"),
        }
        for command in case.commands:
            _run(command, proxy, cwd=work, env=environment)
        packed = _pack(root, proxy.url, tables, s3_url)
    for key in json.loads(packed)["objects"]:
        s3(s3_url, "DELETE", key)
    dynamo.drop_all()
    return packed


def main(version, source, *names):
    (HERE / version).mkdir(exist_ok=True)
    emulator = [sys.executable, "-m", "tests.support.emulator"]
    with subprocess.Popen(emulator, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        dynamo = Dynamo(server.stdout.readline().strip())
        with Proxy(dynamo.url) as proxy, s3_server() as s3_url:
            proxy.page_items = 2
            s3(s3_url, "PUT")
            for name in names or CASES:
                packed = _record(CASES[name], os.path.abspath(source), dynamo, proxy, s3_url)
                (HERE / version / f"{name}.json").write_text(packed)


if __name__ == "__main__":
    main(*sys.argv[1:])
