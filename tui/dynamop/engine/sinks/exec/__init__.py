"""Running a shell command for each item."""
