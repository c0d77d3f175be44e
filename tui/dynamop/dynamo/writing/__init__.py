"""The one writer of items, and the kinds of request that carry its changes."""
