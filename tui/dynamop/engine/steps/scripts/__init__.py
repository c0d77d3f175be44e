"""Running users' JavaScript and Python on each item."""
