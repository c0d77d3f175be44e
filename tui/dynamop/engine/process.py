"""Settings for a process that exists to run one job."""

import contextlib
import ctypes
import gc
import resource
import sys

# Items hold no cycles, but each one allocated brings a collection nearer.
BULK_GC_THRESHOLDS = (200_000, 50, 1000)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OPEN_FILES = 8192  # Each connection and each of exec's shells takes some, and macOS allows 256 unless asked.


def tune_for_bulk_work() -> None:
    gc.set_threshold(*BULK_GC_THRESHOLDS)
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < allowed < _OPEN_FILES:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(_OPEN_FILES, most) if most > 0 else _OPEN_FILES, most)
        )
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
