"""Bytes in and out: the disk, pipes, and where S3 plugs in."""
