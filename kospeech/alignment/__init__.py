"""Cutting a long recording into training clips, by a script that is only roughly what was said."""

from kospeech.alignment.aligning import AlignedClip, Alignment, align_words, loudness
from kospeech.alignment.script import Sentence, read_script

__all__ = ["AlignedClip", "Alignment", "Sentence", "align_words", "loudness", "read_script"]
