"""Formats with columns: CSV, xlsx, Parquet and Arrow."""
