"""Sinks make pages durable."""
