"""Favouring the phrases in `decode.hotwords`, a file with one on each line and an optional weight."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import torch
from torch import Tensor

from kospeech.config import resolve_path
from kospeech.console import name_a_few, warn
from kospeech.decoding.scorers import RowScorer
from kospeech.decoding.settings import DecodeSettings
from kospeech.errors import KospeechError
from kospeech.files.text import decode_text, read_bytes, split_lines
from kospeech.hardware import to_device
from kospeech.text.units import Tokenizer

Matches = tuple[bytes, ...]
"""The beginnings of phrases that a hypothesis now ends in, each with the space before it."""

MAX_PHRASES = 20_000
MAX_CHARACTERS = 100
MAX_WEIGHT = 10

_WEIGHED = re.compile(r"(.*?)\s*(?:\t|\s:|(?<!\d)[,;:](?=\s*[\d.]*$))\s*(.*)")
"""After a digit, a comma or a colon belongs to the phrase, as in `3:16`."""
_SEEMS_WEIGHED = re.compile(r"\s\d+\.\d+$")
_SPACE = b" "


class Bonus(NamedTuple):
    """What a hypothesis has been given for the beginning of a phrase."""

    kept: float = 0.0
    """For the longest whole phrase within it."""
    lent: float = 0.0
    """The rest, which is taken back if the match fails."""


class HotwordScorer(RowScorer):
    """Gives a phrase its weight for each character but one, a little at a time, so that the beam holds it.

    Short phrases so get little, as they are the ones that other words are mistaken for.
    A phrase must begin a word, but a particle may follow it. Matching is by bytes, and so works however the
    tokens divide the text.
    """

    def __init__(self, phrases: Mapping[str, float], tokenizer: Tokenizer) -> None:
        self.phrases, self._bonuses = dict(phrases), _bonuses(phrases, tokenizer)
        self._tokens, self._beginning_with = _spellings(tokenizer)
        self._next_bytes: dict[bytes, list[bytes]] = defaultdict(list)
        for beginning in self._bonuses.keys() - {b""}:
            self._next_bytes[beginning[:-1]].append(beginning[-1:])
        self._gains = lru_cache(maxsize=100_000)(self._gains_after)

    def step(self, state: list[Matches] | None, tokens: Tensor) -> tuple[Tensor, list[Matches]]:
        if state is None:  # The first word has a space before it in some vocabularies only.
            state = [(_SPACE,)] * len(tokens)
        else:
            state = [self._read(*pair) for pair in zip(state, tokens.tolist(), strict=True)]
        scores = np.zeros((len(state), len(self._tokens)), np.float32)
        for row, matches in zip(scores, state, strict=True):
            for match in (b"", *matches):
                if lent := self._bonuses.get(match, Bonus()).lent:
                    row -= lent
                ids, gains = self._gains(match)
                row[ids] += gains
        return to_device(torch.from_numpy(scores), tokens.device), state

    def select(self, state: list[Matches], parents: Tensor) -> list[Matches]:
        return [state[parent] for parent in parents.tolist()]

    def _read(self, matches: Matches, token: int) -> Matches:
        written = self._tokens[token]
        return tuple(one + written for one in (b"", *matches) if written and one + written in self._bonuses)

    def _gains_after(self, match: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The ids that carry `match` on, and how much more each gets than an id that ends it."""
        ids = [
            index for byte in self._next_bytes.get(match, ()) for index in self._beginning_with.get(byte, ())
        ]
        kept = self._bonuses.get(match, Bonus()).kept
        gains = np.array([self._worth(match + self._tokens[index]) - kept for index in ids], np.float32)
        return np.array(ids, int)[gains != 0], gains[gains != 0]

    def _worth(self, written: bytes) -> float:
        if written in self._bonuses:
            return sum(self._bonuses[written])
        while written not in self._bonuses:
            written = written[:-1]
        return self._bonuses[written].kept


class OwnHotwords(RowScorer):
    """Gives each utterance the scores of its own hot words. Each row has a scorer and its state."""

    def __init__(self, scorers: Sequence[HotwordScorer | None]) -> None:
        self._scorers = scorers

    def start(self, prompt: Tensor) -> list[Any]:
        return [(scorer, None) for scorer in self._scorers for _ in range(len(prompt) // len(self._scorers))]

    def step(self, state: list[Any], tokens: Tensor) -> tuple[Tensor, list[Any]]:
        rows = zip(state, tokens.cpu().split(1), strict=True)
        steps = [
            scorer.step(own, token) if scorer else (torch.zeros(1, 1), None) for (scorer, own), token in rows
        ]
        scores = torch.cat(torch.broadcast_tensors(*(scores for scores, _ in steps)))
        after = [(scorer, own) for (scorer, _), (_, own) in zip(state, steps, strict=True)]
        return to_device(scores, tokens.device), after

    def select(self, state: list[Any], parents: Tensor) -> list[Any]:
        return [state[parent] for parent in parents.tolist()]


@lru_cache(maxsize=2)
def _spellings(tokenizer: Tokenizer) -> tuple[list[bytes], dict[bytes, list[int]]]:
    """The bytes of each id, and the ids that begin with each byte."""
    tokens, beginning_with = tokenizer.token_bytes(), defaultdict(list)
    for index, token in enumerate(tokens):
        beginning_with[token[:1]].append(index)
    return tokens, beginning_with


def _bonuses(phrases: Mapping[str, float], tokenizer: Tokenizer) -> dict[bytes, Bonus]:
    """For every beginning of the `phrases`, which come with their weights."""
    totals = {
        _SPACE + tokenizer.text_bytes(phrase): weight * max(len(phrase.replace(" ", "")) - 1, 0.5)
        for phrase, weight in phrases.items()
    }
    shares: dict[bytes, float] = defaultdict(float)
    for phrase, total in totals.items():
        for length in range(1, len(phrase) + 1):
            # It grows slowly at first, because in a long list nearly every first syllable begins a phrase.
            share = total * ((length - 1) / (len(phrase) - 1)) ** 2
            shares[phrase[:length]] = max(shares[phrase[:length]], share)
    bonuses = {b"": Bonus()}
    for beginning in sorted(shares, key=len):
        kept = max(bonuses[beginning[:-1]].kept, totals.get(beginning, 0.0))
        bonuses[beginning] = Bonus(kept, max(shares[beginning] - kept, 0.0))
    return bonuses


def choose_hotwords(
    decode: DecodeSettings, saved: dict[str, float] | None, tokenizer: Tokenizer
) -> HotwordScorer | None:
    """A checkpoint has its own phrases `saved` in it, so that it stands alone."""
    if not decode.hotwords:
        return None
    phrases = read_hotwords(resolve_path(decode.hotwords), tokenizer) if saved is None else saved
    return HotwordScorer(phrases, tokenizer)


def listed_hotwords(phrases: Iterable[str], tokenizer: Tokenizer) -> HotwordScorer | None:
    """Each has a weight of 1."""
    spelt: dict[str, float] = {}
    for phrase in filter(None, (" ".join(normalize("NFC", one).split()) for one in phrases)):
        if len(phrase) > MAX_CHARACTERS or len(spelt) >= MAX_PHRASES:
            raise KospeechError(
                f"Give up to {MAX_PHRASES:,} hot words, of up to {MAX_CHARACTERS} characters."
            )
        if (spelling := _spelling(phrase, tokenizer)) is None:
            raise KospeechError(f"This model lacks a character of the hot word '{phrase}'.")
        spelt[spelling] = 1.0
    return HotwordScorer(spelt, tokenizer) if spelt else None


def read_hotwords(path: Path, tokenizer: Tokenizer) -> dict[str, float]:
    """The weight of each phrase, spelt as the model can write it."""
    text = decode_text(read_bytes(path, MAX_PHRASES * 4 * MAX_CHARACTERS), str(path))
    phrases: dict[str, float] = {}
    unwritable, doubtful = [], []
    for count, (number, line) in enumerate(split_lines(text, str(path)), 1):
        if count > MAX_PHRASES:
            raise KospeechError(f"{path} has more than {MAX_PHRASES:,} hot words. Keep those that matter.")
        phrase, weight = _parse(line, f"{path}, line {number}")
        if phrase == line and _SEEMS_WEIGHED.search(line):
            doubtful.append(f"'{line}' (line {number})")
        if spelling := _spelling(phrase, tokenizer):
            phrases[spelling] = max(weight, phrases.get(spelling, 0))
        else:
            unwritable.append(f"'{phrase}' (line {number})")
    if doubtful:
        warn(
            f"{path}: the number is read as part of the phrase in {name_a_few(doubtful)}. A weight follows a "
            "tab, or a space and a colon."
        )
    if unwritable:
        warn(f"{path}: this model lacks a character of {name_a_few(unwritable)}. Spell them as it would.")
    elif not phrases:
        warn(f"{path} holds no hot words.")
    return phrases


def _parse(line: str, place: str) -> tuple[str, float]:
    if len(line) > MAX_CHARACTERS:
        raise KospeechError(f"{place} has over {MAX_CHARACTERS} characters. Give one phrase on each line.")
    phrase, weight = (match[1], match[2] or "1") if (match := _WEIGHED.fullmatch(line)) else (line, "1")
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", weight) or not 0 < float(weight) <= MAX_WEIGHT:
        raise KospeechError(
            f"{place}: the weight should be a number above 0 and up to {MAX_WEIGHT}, but is '{weight}'."
        )
    return " ".join(phrase.split()), float(weight)


def _spelling(phrase: str, tokenizer: Tokenizer) -> str | None:
    forms = phrase, phrase.lower(), phrase.upper()
    return next((one for one in forms if all(map(tokenizer.covers, set(one) - {" "}))), None)
