"""File formats, and where their bytes come from and go."""
