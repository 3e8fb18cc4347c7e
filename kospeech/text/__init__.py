"""Transcripts: their notation, and the units that a model spells them in."""
