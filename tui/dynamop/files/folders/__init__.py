"""Many files as one input or output: folders, parts and AWS's exports."""
