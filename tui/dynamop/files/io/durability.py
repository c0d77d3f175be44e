"""Making what was written survive a power cut."""

import errno
import fcntl
import os

_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


def sync_to_disk(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in _UNSUPPORTED:  # As on a network file system.
                raise
    os.fsync(descriptor)
