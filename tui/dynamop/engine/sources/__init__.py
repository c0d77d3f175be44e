"""Sources yield pages, each with the position that follows it."""
