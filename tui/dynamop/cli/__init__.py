"""The command line: flags to specs, prompts and the progress line."""
