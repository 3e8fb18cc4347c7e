"""Back-off language models, as KenLM and SRILM write them in the ARPA format."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from kospeech.decoding.ngram import continuations, empty_contexts, find_keys, follow
from kospeech.errors import KospeechError
from kospeech.files.text import stream_lines

UNKNOWN, START, END = range(3)
"""The numbers of `<unk>`, `<s>` and `</s>` among the words of every model."""
MOST_NGRAMS = 100_000_000
_COUNT = re.compile(r"ngram\s+\d{1,2}\s*=\s*(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,2})-grams:")


class BackoffLevel(NamedTuple):
    keys: np.ndarray
    scores: np.ndarray
    """Natural logs, as the back-offs are."""
    backoffs: np.ndarray
    """With a zero at the end, for a context that the model does not have."""


@dataclass(frozen=True)
class Arpa:
    """A trie over its `words`, laid out as `kospeech.decoding.ngram` describes."""

    words: list[str]
    levels: list[BackoffLevel]

    def state(self) -> dict[str, Any]:
        levels = [[torch.from_numpy(part) for part in level] for level in self.levels]
        return {"words": "\n".join(self.words), "levels": levels}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        levels = [BackoffLevel(*(part.numpy() for part in level)) for level in state["levels"]]
        return cls(state["words"].split("\n"), levels)

    def opening(self, rows: int) -> np.ndarray:
        """[rows, order]: the contexts at the start of a sentence."""
        return self.follow(empty_contexts(rows, len(self.levels)), np.full(rows, START))

    def follow(self, contexts: np.ndarray, words: np.ndarray) -> np.ndarray:
        return follow(self.levels, len(self.words), contexts, words)

    def score(self, contexts: np.ndarray, words: np.ndarray) -> np.ndarray:
        """[rows]: of one word after each context."""
        scores = self.levels[0].scores[words]
        for below, level, numbers in zip(self.levels, self.levels[1:], contexts.T[1:], strict=False):
            places = find_keys(level.keys, numbers * len(self.words) + words)
            scores = scores + below.backoffs[numbers]
            scores[places >= 0] = level.scores[places[places >= 0]]
        return scores

    def score_all(self, contexts: np.ndarray) -> np.ndarray:
        """[rows, words]"""
        scores = np.tile(self.levels[0].scores, (len(contexts), 1))
        for below, level, numbers in zip(self.levels, self.levels[1:], contexts.T[1:], strict=False):
            rows, words, places = continuations(level.keys, len(self.words), numbers)
            scores += below.backoffs[numbers, None]
            scores[rows, words] = level.scores[places]
        return scores


def read_arpa(path: Path) -> Arpa:
    lines = stream_lines(path)
    declared = _read_header(lines, path)
    ids, levels = {"<unk>": UNKNOWN, "<s>": START, "</s>": END}, list[BackoffLevel]()
    for length, count in enumerate(declared, 1):
        ngrams, values = _read_section(lines, path, length, count, ids, is_last=length == len(declared))
        levels.append(_level(ngrams, values, levels, list(ids), path))
    return Arpa(list(ids), levels)


def _read_header(lines: Iterator[tuple[int, str]], path: Path) -> list[int]:
    """The number of n-grams of each length."""
    declared = []
    for number, line in lines:
        if match := _COUNT.fullmatch(line):
            declared.append(int(match[1]))
        elif _SECTION.fullmatch(line) or number > 1000:
            break
    if not declared:
        raise KospeechError(f"{path} is neither an ARPA file nor a language model from `kospeech train_lm`.")
    if sum(declared) > MOST_NGRAMS:
        raise KospeechError(
            f"{path} has {sum(declared):,} n-grams, and the limit is {MOST_NGRAMS:,}. Prune it."
        )
    return declared


def _read_section(
    lines: Iterator[tuple[int, str]], path: Path, length: int, count: int, ids: dict[str, int], is_last: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The words [count, length], and the scores and back-offs [count, 2]. New 1-grams are added to `ids`."""
    ngrams, numbers = array("i"), array("f")
    closing = "\\end\\" if is_last else f"\\{length + 1}-grams:"
    for number, line in lines:
        if line == closing:
            if (found := len(ngrams) // length) == count:
                return np.asarray(ngrams).reshape(-1, length), np.asarray(numbers).reshape(-1, 2)
            raise KospeechError(
                f"{path}, line {number}: it declares {count:,} {length}-grams, but has {found:,}."
            )
        score, *fields = filter(None, line.replace("\t", " ").split(" "))  # Other spaces may be in a word.
        try:
            (backoff,) = fields[length:] or ["0"]
            values, words = (float(score), float(backoff)), fields[:length]
            if len(words) < length or not sum(values) < math.inf:
                raise ValueError
            if length == 1:
                ids.setdefault(words[0], len(ids))
            ngrams.extend([ids[word] for word in words])
            numbers.extend(values)
        except ValueError:
            problem = f"expected a log probability, {length} words and perhaps a back-off, or {closing}"
            raise KospeechError(f"{path}, line {number}: {problem}.") from None
        except KeyError as word:
            raise KospeechError(f"{path}, line {number}: {word} is not among the 1-grams.") from None
    raise KospeechError(f"{path} is cut short, within its {length}-grams. Copy it again.")


def _level(
    ngrams: np.ndarray, values: np.ndarray, below: list[BackoffLevel], words: list[str], path: Path
) -> BackoffLevel:
    scores, backoffs = values.T.clip(min=-99) * np.float32(math.log(10))
    if not below:  # A model with a closed vocabulary has no <unk>, which then is as rare as its rarest word.
        rarest = scores[scores > -200].min(initial=0)
        ngrams, scores = np.append(ngrams, [[0], [1], [2]], 0), np.append(scores, [rarest] * 3)
        backoffs = np.append(backoffs, np.zeros(3, np.float32))
    numbers = np.zeros(len(ngrams), np.int64)
    for level, column in zip(below, ngrams.T, strict=False):
        numbers = find_keys(level.keys, numbers * len(words) + column)
    if (numbers < 0).any():
        orphan = " ".join(words[word] for word in ngrams[numbers.argmin()])
        raise KospeechError(f"{path} has '{orphan}', but not the {len(below)}-gram that begins it.")
    keys, places = np.unique(numbers * len(words) + ngrams[:, -1], return_index=True)
    return BackoffLevel(keys, scores[places], np.append(backoffs[places], np.float32(0)))
