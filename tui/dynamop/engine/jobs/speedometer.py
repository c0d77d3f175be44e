"""A running job's time, speed and time left."""

import time
from collections import deque

from dynamop.engine.storage.checkpoint import Checkpoint

_SPEEDS_KEPT = 12


class Speedometer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        checkpoint.speeds, checkpoint.seconds_left = [], None
        self._updated = time.monotonic()
        self._samples = deque([(self._updated, checkpoint.counts.read, checkpoint.fraction)], maxlen=20)

    def update(self) -> None:
        checkpoint, now = self._checkpoint, time.monotonic()
        checkpoint.seconds += now - self._updated
        self._updated = now
        then, read, _ = self._samples[-1]
        if now - then >= 1:
            checkpoint.speeds = [*checkpoint.speeds, (checkpoint.counts.read - read) / (now - then)][
                -_SPEEDS_KEPT:
            ]
            self._samples.append((now, checkpoint.counts.read, checkpoint.fraction))
        then, _, fraction = self._samples[0]
        gained = checkpoint.fraction - fraction
        checkpoint.seconds_left = (1 - checkpoint.fraction) * (now - then) / gained if gained > 0 else None
