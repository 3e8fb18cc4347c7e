"""Units that are looked up in a list: Hangul syllables, the jamo that they are made of, and whole words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from kospeech.config import resolve_path
from kospeech.text.hangul import FINALS, INITIALS, MEDIALS, from_jamo, to_jamo
from kospeech.text.units import UNITS, TextSettings, Tokenizer
from kospeech.text.vocabulary_file import is_of_jamo, read_vocabulary

UNKNOWN_TOKEN = 2036
PAD_TOKEN = 2039


class CharacterTokenizer(Tokenizer):
    """One id a character. With no `unknown` id, characters outside the vocabulary are dropped."""

    def __init__(self, tokens: list[str], start: int, end: int, pad: int, unknown: int | None) -> None:
        self.tokens, self.start, self.end, self.pad, self.unknown = tokens, start, end, pad, unknown
        special = {start, end, pad, unknown}
        self._characters = {index: token for index, token in enumerate(tokens) if index not in special}
        self._ids = {token: index for index, token in self._characters.items()}

    @classmethod
    def with_special_tokens(cls, characters: list[str]) -> Self:
        unknown, start, end, pad = range(len(characters), len(characters) + 4)
        return cls([*characters, "<unk>", "<s>", "</s>", "<pad>"], start, end, pad, unknown)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("tokens", "start", "end", "pad", "unknown")}

    def pieces(self, text: str) -> Iterable[str]:
        return text

    def encode(self, text: str) -> list[int]:
        ids = (self._ids.get(piece, self.unknown) for piece in self.pieces(text))
        return [index for index in ids if index is not None]

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join("".join(self._characters.get(index, "") for index in ids).split())

    def covers(self, character: str) -> bool:
        return character in self._ids


@UNITS.register("syllable")
class SyllableTokenizer(CharacterTokenizer):
    """The 2,036 commonest characters, in 2,040 ids however small the corpus is."""

    imports_vocabulary = True

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> CharacterTokenizer:
        if settings.vocabulary:
            imported = read_vocabulary(resolve_path(settings.vocabulary))
            unit = JamoTokenizer if is_of_jamo(imported.tokens) else cls
            return unit(*imported)
        characters = _commonest_first(texts)[:UNKNOWN_TOKEN]
        return cls.with_special_tokens(characters + [""] * (UNKNOWN_TOKEN - len(characters)))


@UNITS.register("character")
class EveryCharacterTokenizer(CharacterTokenizer):
    """Every character of the training text, and no unused id."""

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> Self:
        return cls.with_special_tokens(_commonest_first(texts))


@UNITS.register("jamo")
class JamoTokenizer(CharacterTokenizer):
    """67 jamo spell every syllable, so a small corpus shows each of them many times."""

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> Self:
        jamo = INITIALS + MEDIALS + FINALS
        others = [character for character in _commonest_first(texts) if to_jamo(character)[0] not in jamo]
        return cls.with_special_tokens([*jamo, *others])

    def pieces(self, text: str) -> str:
        return to_jamo(text)

    def text_bytes(self, text: str) -> bytes:
        return to_jamo(text).encode()

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(from_jamo(super().decode(ids)).split())

    def covers(self, character: str) -> bool:
        return all(jamo in self._ids for jamo in to_jamo(character))

    def successors(self) -> np.ndarray:
        initial, medial, final = (np.isin(self.tokens, list(kind)) for kind in (INITIALS, MEDIALS, FINALS))
        medials_pair_with_initials = initial[:, None] == medial[None, :]
        finals_follow_medials = medial[:, None] | ~final[None, :]
        return medials_pair_with_initials & finals_follow_medials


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


def _commonest_first(texts: Iterable[str]) -> list[str]:
    counts = Counter("".join(texts))
    return sorted(counts, key=lambda character: (-counts[character], character))
