"""Pairs of sentences: reading them, storing them, and serving them in batches."""
