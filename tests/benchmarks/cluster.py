"""How a job scales with its workers, and what each item costs them: python -m tests.benchmarks.cluster

Each worker reaches the benchmark server through a link of its own with a fixed number of bytes a second, as
a machine's network would hold it. Times are of the whole command, with the cluster already running.
"""

import argparse
import asyncio
import contextlib
import json
import shutil
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.benchmarks.harness import Server
from tests.support.cluster import Cluster

LEAST_OF_LINEAR = 0.85
JOBS = {
    "export": "export -t source -o parts/",
    "import": "import -t target -i parts/ --shared .",
    "delete": "delete -t source --all --force --shared .",
}


class Link:
    """An HTTP proxy that passes bytes on, both ways together at a fixed rate."""

    def __init__(self, loop, url, rate):
        self._upstream, self._rate, self._free_at = urlsplit(url), rate, 0
        server = asyncio.run_coroutine_threadsafe(
            asyncio.start_server(self._join, "127.0.0.1", 0), loop
        ).result()
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def _pass(self, reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(1 << 15):
                now = time.monotonic()
                self._free_at = max(self._free_at, now - 0.005) + len(data) / self._rate
                await asyncio.sleep(self._free_at - now)
                writer.write(data)

    async def _join(self, reader, writer):
        back, onward = await asyncio.open_connection(self._upstream.hostname, self._upstream.port)
        await asyncio.gather(self._pass(reader, onward), self._pass(back, writer))


@contextlib.contextmanager
def running(items):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Server(f"--items {items}", folder, folder) as server, Cluster(folder) as cluster:
            yield server, cluster


def run(server, cluster, job, items):
    if job == "export":
        shutil.rmtree(server.folder / "parts", ignore_errors=True)
    timing = server.time(f'"{sys.executable}" -m dynamop {JOBS[job]} --cluster {cluster.address}')
    newest = max((server.folder / "home/jobs").iterdir(), key=lambda path: int(path.name))
    checkpoint = json.loads((newest / "checkpoint.json").read_text())
    assert checkpoint["counts"]["written"] == items, checkpoint["counts"]
    return timing, checkpoint["usage"]


def scaling(items, megabytes, jobs):
    """Returns the worst share of linear throughput."""
    loop, alone, worst = asyncio.new_event_loop(), {}, 1
    threading.Thread(target=loop.run_forever, daemon=True).start()
    print(f"{items:,} items, each worker held to {megabytes} MB/s\n")
    print("| Job | Workers | Seconds | Items a second | Of linear |\n|---|---|---|---|---|")
    with running(items) as (server, cluster):
        for workers in (1, 2, 4):
            cluster.resize(workers, lambda: {"HTTP_PROXY": Link(loop, server.url, megabytes * 1e6).url})
            for job in jobs:
                seconds = run(server, cluster, job, items)[0].seconds
                share = alone.setdefault(job, seconds) / seconds / workers
                worst = min(worst, share)
                print(
                    f"| {job} | {workers} | {seconds:.1f} | {items / seconds:,.0f} | {share:.2f} |",
                    flush=True,
                )
    return worst


def costs(items):
    print(f"\n{items:,} items, one worker at full speed\n")
    print("| Job | Seconds | Worker CPU s | Client CPU s | Worker MB | Read units | Write units |")
    print("|---|---|---|---|---|---|---|")
    with running(items) as (server, cluster):
        (worker,) = (psutil.Process(process.pid) for process in cluster.resize(1).workers.values())
        for job in JOBS:
            before = sum(worker.cpu_times()[:2])
            timing, usage = run(server, cluster, job, items)
            cpu, held = sum(worker.cpu_times()[:2]) - before, worker.memory_info().rss / 2**20
            units = f"{usage['read_units']:,.0f} | {usage['write_units']:,.0f}"
            times = f"{timing.seconds:.1f} | {cpu:.1f} | {timing.cpu_seconds:.1f}"
            print(f"| {job} | {times} | {held:.0f} | {units} |")
        written = sum(path.stat().st_size for path in (server.folder / "parts").iterdir())
        print(f"\nThe parts hold {written / items:.0f} bytes an item.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=60_000)
    parser.add_argument("--megabytes", type=float, default=0.5, help="a second, for each worker")
    parser.add_argument("--import-too", action="store_true", help="also scale an import")
    parser.add_argument("--cost-items", type=int, default=400_000)
    options = parser.parse_args()
    worst = scaling(options.items, options.megabytes, ["export", *["import"] * options.import_too])
    costs(options.cost_items)
    sys.exit(worst < LEAST_OF_LINEAR and f"Below {LEAST_OF_LINEAR} of linear.")
