"""Setting up `pipe`: its ends, its incremental state, and a preview of its SQL."""
