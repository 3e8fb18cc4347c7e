"""The files that transcripts are written to."""
