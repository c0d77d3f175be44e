"""Browse, export, import and clean up Amazon DynamoDB tables."""

__version__ = "0.1.0"
