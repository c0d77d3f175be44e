"""A real Dask scheduler and worker processes on loopback, started as a user starts them."""

import json
import os
import subprocess
import sys

from tests.support.cli import wait_until

_QUIET = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "false"}
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, **variables):
        """Each worker has an access key of its own, which is its name."""
        self.folder, self.workers, self._made = folder, {}, 0
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AWS_", "DYNAMOP_")) and not name.lower().endswith("_proxy")
        }
        own = {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", "AWS_SECRET_ACCESS_KEY": "theirs"}
        self._variables = inherited | _QUIET | own | variables
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def _start(self, name, command, *arguments, **variables):
        with open(self.folder / f"{name}.log", "wb") as log:
            return subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{command}", *_LOOPBACK, *map(str, arguments)],
                cwd=self.folder,
                env=self._variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def resize(self, count, variables=dict):
        self.workers = {name: worker for name, worker in self.workers.items() if worker.poll() is None}
        while len(self.workers) > count:
            self.kill(next(iter(self.workers)))
        while len(self.workers) < count:
            self._made += 1
            name = f"worker{self._made}"
            flags = ["--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--local-directory", self.folder]
            self.workers[name] = self._start(
                name, "worker", self.address, *flags, AWS_ACCESS_KEY_ID=name, **variables()
            )
        for name in self.workers:
            wait_until(lambda log=self.folder / f"{name}.log": "Registered to" in log.read_text())
        return self

    def kill(self, name):
        worker = self.workers.pop(name)
        worker.kill()
        worker.wait()

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.resize(0)
        self.scheduler.kill()
        self.scheduler.wait()
