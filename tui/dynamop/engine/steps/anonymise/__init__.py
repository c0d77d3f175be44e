"""Hiding values, and checking that they stay hidden."""
