"""Sinks that write files, on disk or in S3."""
