"""Heads, which turn an encoder's output into text."""
