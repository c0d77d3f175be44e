"""Sinks that change a DynamoDB table, and the steps that they rely on after a kill."""
