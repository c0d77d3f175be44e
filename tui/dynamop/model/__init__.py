"""Values, keys, selections, the filter language, cursors and errors. No input or output."""
