"""What actions do: each function walks the user through one, as the action table names it."""
