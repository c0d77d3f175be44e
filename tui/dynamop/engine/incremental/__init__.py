"""--cursor and --state: loading only what is new."""
