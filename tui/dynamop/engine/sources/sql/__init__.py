"""Sources that are the result of a query."""
