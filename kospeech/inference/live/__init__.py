"""Listening live: pieces of audio → 16 kHz samples → chunks → steps → segments."""
