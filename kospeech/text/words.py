"""Whole words, as spaces divide them."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from kospeech.text.characters import CharacterTokenizer
from kospeech.text.tokenizer import UNITS, TextSettings


@UNITS.register("word")
class WordTokenizer(CharacterTokenizer):
    """The commonest words. Each token begins with its space, so that joining them gives the text."""

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> Self:
        counts = Counter(word for text in texts for word in text.split())
        words = sorted(counts, key=lambda word: (-counts[word], word))
        return cls.with_special_tokens([f" {word}" for word in words[: settings.words]])

    def pieces(self, text: str) -> list[str]:
        return [f" {word}" for word in text.split()]

    def covers(self, character: str) -> bool:
        return any(character in word for word in self._ids)
