"""A short recipe for each command, listed in `registry.py`; and resuming, saving and detaching jobs."""
