"""The file that `decode.hotwords` names: a phrase on each line, with an optional weight."""

import re
from pathlib import Path

from kospeech.config import resolve_path
from kospeech.console import name_a_few, warn
from kospeech.decoding.hotwords import HotwordScorer
from kospeech.decoding.settings import DecodeSettings
from kospeech.errors import KospeechError
from kospeech.files.text import decode_text, read_bytes, split_lines
from kospeech.text.units import Tokenizer

MAX_PHRASES = 20_000
MAX_CHARACTERS = 100
MAX_WEIGHT = 10

_WEIGHED = re.compile(r"(.*?)\s*(?:\t|\s:|(?<!\d)[,;:](?=\s*[\d.]*$))\s*(.*)")
"""After a digit, a comma or a colon belongs to the phrase, as in `3:16`."""
_SEEMS_WEIGHED = re.compile(r"\s\d+\.\d+$")


def choose_hotwords(
    decode: DecodeSettings, saved: dict[str, float] | None, tokenizer: Tokenizer
) -> HotwordScorer | None:
    """A checkpoint has its own phrases `saved` in it, so that it stands alone."""
    if not decode.hotwords:
        return None
    return HotwordScorer(
        read_hotwords(resolve_path(decode.hotwords), tokenizer) if saved is None else saved, tokenizer
    )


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
        spellings = (one for one in (phrase, phrase.lower(), phrase.upper()) if _can_write(one, tokenizer))
        if spelling := next(spellings, None):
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


def _can_write(phrase: str, tokenizer: Tokenizer) -> bool:
    return all(map(tokenizer.covers, set(phrase) - {" "}))
