"""The tokenizer interface, with every built-in unit registered."""

from kospeech.text.characters import PAD_TOKEN, JamoTokenizer, SyllableTokenizer, WordTokenizer
from kospeech.text.subwords import SubwordTokenizer
from kospeech.text.tokenizer import UNITS, TextSettings, Tokenizer, restore_tokenizer, save_tokenizer

UNITS.lazy("whisper", "kospeech.whisper")

__all__ = [
    "PAD_TOKEN",
    "UNITS",
    "JamoTokenizer",
    "SubwordTokenizer",
    "SyllableTokenizer",
    "TextSettings",
    "Tokenizer",
    "WordTokenizer",
    "restore_tokenizer",
    "save_tokenizer",
]
