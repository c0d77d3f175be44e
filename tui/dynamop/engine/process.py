"""Settings for a process that exists to run one job."""

import gc
import sys


def tune_for_bulk_work() -> None:
    # Items hold no cycles, but each one allocated brings a collection nearer.
    gc.set_threshold(200_000, 50, 1000)
    # Threads here only wait on pipes and disks, and should not wait 5 ms more each time for their turn.
    sys.setswitchinterval(0.001)
