"""How evenly jobs at 50% use a table's partitions, on the stand-in for AWS.

    DYNAMOP_TEST_ENDPOINT=http://127.0.0.1:8000 python -m tests.benchmarks.partitions PARTITIONS UNITS [CASE…]

Each item counts as UNITS write units. An application takes 40% of every partition, so a write is throttled
once the job takes over 60% of one in any second. The emulator only describes the tables.
"""

import contextlib
import gc
import itertools
import json
import os
import sys
import tempfile
import time

from tests.support import cli
from tests.support.aws import Aws
from tests.support.partitions import LIMIT, hashed
from tests.support.s3 import save_export
from tests.support.tables import Dynamo, Typed

_SECONDS = 12  # At the whole allowance.
_DELETE = ("delete", "-t", "orders", "--all", "--force")
CASES = {
    "delete": _DELETE,
    "update": ("update", "-t", "orders", "--all", "--set", "state='done'", "--force"),
    "copy": ("copy", "-t", "source", "--to", "orders", "--force"),
    "import-scan": ("import", "-t", "orders", "-i", "scan.jsonl"),
    "import-export": ("import", "-t", "orders", "-i", "backup"),
    "hot-range": _DELETE,  # The application takes 90% of the first partition.
    "hot-key": _DELETE,  # One partition key holds as many items again as its whole partition.
}


def _save_inputs(partitions):
    with open("scan.jsonl", "w") as file:
        file.writelines(json.dumps(item) + "\n" for item in partitions.items)
    groups = itertools.groupby(partitions.items, lambda item: partitions.number_of(item["id"]["S"]))
    save_export("full", *([{"Item": Typed(M=item)} for item in items] for _, items in groups))


def measure(aws, stored, case, count, units):
    items = [
        {"id": {"S": f"k{n}"}, "n": {"N": str(n)}} for n in range(count * LIMIT // 2 * _SECONDS // units)
    ]
    if case == "hot-key":
        key = next(it["id"] for it in items if hashed(it["id"]["S"]) < 2**32 // count)
        items += [{"id": key, "n": {"N": str(-n)}} for n in range(1, len(items) // count)]
    aws.partition(aws.add("source", stored), count, units=units, items=items)
    partitions = aws.partition(aws.add("orders", stored), count, units=units, items=items, application=400)
    if case.startswith("import"):
        _save_inputs(partitions)
    if case == "hot-range":
        partitions.used[0] = 900
    began = time.monotonic()
    cli.run(*CASES[case], "--rate", "50%")
    whole = time.monotonic() - began
    assert len(partitions.writes) == len(items)
    judged = range(case.startswith("hot"), count)  # Beside a hot partition, the others.
    times = [at for at, number, *_ in partitions.writes if number in judged]
    share = len(times) * units / (times[-1] - times[0]) / (len(judged) * LIMIT / 2)
    print(
        f"{case:14} {share:4.0%} of the allowance while writing, {_SECONDS / whole:4.0%} with start-up; "
        f"busiest partition {partitions.peak(2) / 2 / LIMIT:4.0%}; {partitions.throttled} throttled",
        flush=True,
    )
    aws.log.clear()
    gc.collect()


def main(count, units, *cases):
    gc.disable()  # A pause in the stand-in would make writes seem to arrive in a burst.
    dynamo = Dynamo(os.environ["DYNAMOP_TEST_ENDPOINT"])
    with Aws(dynamo.url) as aws, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update(AWS_ENDPOINT_URL=aws.url, AWS_ENDPOINT_URL_DYNAMODB=aws.url, AWS_REGION="us-east-1")
        os.environ.update(
            AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test", DYNAMOP_HOME=f"{folder}/home"
        )
        stored = dynamo.table("id", "n:N")
        try:
            for case in cases or CASES:
                measure(aws, stored, case, int(count), int(units))
        finally:
            dynamo.drop_all()


if __name__ == "__main__":
    main(*sys.argv[1:])
