"""A module for each kind of job. `prepare` in `NAME_.py` fills in the plan for the command NAME."""
