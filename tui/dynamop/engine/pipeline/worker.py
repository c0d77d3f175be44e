"""A worker process. It imports only what its calls need, so that it starts quickly."""

import os
import pickle
import sys
from typing import BinaryIO

from dynamop.engine.pipeline.process import tune_for_bulk_work


def send(pipe: BinaryIO, message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: BinaryIO) -> bytes:
    """In one read: pickle's own many small ones would each wait for the other threads."""
    return pipe.read(int.from_bytes(pipe.read(8)))


if __name__ == "__main__":
    tune_for_bulk_work()
    os.nice(5)  # The process that feeds the workers comes first.
    while call := receive(sys.stdin.buffer):  # Until the job ends, however it does.
        function, arguments = pickle.loads(call)
        send(sys.stdout.buffer, pickle.dumps(function(*arguments), pickle.HIGHEST_PROTOCOL))
