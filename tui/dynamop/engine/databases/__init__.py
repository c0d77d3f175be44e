"""SQL databases: how they are named, read and loaded. Each library is imported on use."""
