"""Train Korean speech recognisers, fast, on batches with almost no padding."""

__version__ = "0.1.0"
