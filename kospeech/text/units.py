"""The tokenizer interface, with every built-in unit registered."""

from kospeech.text.characters import PAD_TOKEN, JamoTokenizer, SyllableTokenizer
from kospeech.text.subwords import SubwordTokenizer
from kospeech.text.tokenizer import UNITS, TextSettings, Tokenizer, restore_tokenizer, save_tokenizer
from kospeech.text.whisper_tokens import WhisperTokenizer
from kospeech.text.words import WordTokenizer

__all__ = [
    "PAD_TOKEN",
    "UNITS",
    "JamoTokenizer",
    "SubwordTokenizer",
    "SyllableTokenizer",
    "TextSettings",
    "Tokenizer",
    "WhisperTokenizer",
    "WordTokenizer",
    "restore_tokenizer",
    "save_tokenizer",
]
