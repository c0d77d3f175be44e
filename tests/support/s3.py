"""moto's S3 on loopback, and exports laid out as AWS lays them out."""

import base64
import gzip
import hashlib
import json
import logging
import threading
from contextlib import contextmanager

from tests.support.files import save
from tests.support.tables import typed


@contextmanager
def s3_server(refuse=None):
    """`refuse` gets each request, and may return the status and error code to answer with."""
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server
    from werkzeug.wrappers import Request, Response

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3 = create_backend_app("s3")

    def guarded(environ, start):
        if not (refuse and (refusal := refuse(request := Request(environ)))):
            return s3(environ, start)
        request.get_data()
        return Response(f"<Error><Code>{refusal[1]}</Code></Error>", refusal[0])(environ, start)

    server = make_server("127.0.0.1", 0, guarded, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()


def save_export(name, *parts, days=None, put=save):
    """Each part is a data file's lines, such as {"Item": item}. `days` is an incremental export's period."""
    folder, listed = f"backup/AWSDynamoDB/{name}", []
    for number, lines in enumerate(parts):
        text = "".join(json.dumps({k: typed(v)["M"] for k, v in line.items()}) + "\n" for line in lines)
        data = gzip.compress(text.encode())
        key = f"{'backup/AWSDynamoDB' if days else folder}/data/{name}-{number}.json.gz"
        put(key, data)
        checksum = base64.b64encode(hashlib.md5(data).digest()).decode()
        listed.append({"itemCount": len(lines), "md5Checksum": checksum, "etag": "", "dataFileS3Key": key})
    times = zip(("exportFromTime", "exportToTime"), days, strict=True) if days else [("exportTime", 1)]
    summary = {"itemCount": sum(map(len, parts)), "outputFormat": "DYNAMODB_JSON", "tableArn": "arn:t"}
    summary |= {field: f"2025-01-{day:02}T00:00:00.000Z" for field, day in times}
    put(f"{folder}/_started", "")
    put(f"{folder}/manifest-files.json", "".join(json.dumps(entry) + "\n" for entry in listed))
    put(f"{folder}/manifest-summary.json", json.dumps(summary, indent=2))
