"""Settings for a process that exists to run one job."""

import contextlib
import ctypes
import gc
import sys

# Items hold no cycles, but each one allocated brings a collection nearer.
BULK_GC_THRESHOLDS = (200_000, 50, 1000)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def tune_for_bulk_work() -> None:
    gc.set_threshold(*BULK_GC_THRESHOLDS)
    # Threads here only wait on pipes and disks, and should not wait 5 ms more each time for their turn.
    sys.setswitchinterval(0.001)
    # glibc would hand each page's buffers back to the kernel, and fault them in again for the next.
    with contextlib.suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)


def release_freed_memory() -> None:
    """glibc still holds the buffers that the pages were read into."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
