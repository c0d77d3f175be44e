"""Checks that look at the data before a job starts."""
