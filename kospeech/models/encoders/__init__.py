"""Encoders, which read the frames."""
