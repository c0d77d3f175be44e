"""Specs, plans and the runner. The engine never prints or prompts."""
