"""Cutting a long recording into training clips, by a script that is only roughly what was said."""
