"""Scorers for an ARPA model, whether its entries are the recogniser's tokens or whole words."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kospeech.decoding.arpa import END, UNKNOWN, Arpa
from kospeech.decoding.ngram import continuations, find_keys
from kospeech.decoding.scorers import RowScorer
from kospeech.errors import KospeechError
from kospeech.text.characters import CharacterTokenizer
from kospeech.text.units import Tokenizer

SPACES = "▁", "|", "_", "<space>", "<sp>"
"""How a model over characters may write the space between words."""


class ArpaScorer(RowScorer, ABC):
    """Its state is [hypotheses, columns], or None before the prompt's last token."""

    def __init__(self, arpa: Arpa) -> None:
        self.arpa = arpa

    def state(self) -> dict[str, Any]:
        return {"arpa": self.arpa.state()}

    def step(self, state: np.ndarray | None, tokens: Tensor) -> tuple[Tensor, np.ndarray]:
        state = self._open(len(tokens)) if state is None else self._read(state, tokens.cpu().numpy())
        return torch.from_numpy(self._score(state)).float().to(tokens.device), state

    def _open(self, rows: int) -> np.ndarray:
        return self.arpa.opening(rows)

    @abstractmethod
    def _read(self, state: np.ndarray, tokens: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _score(self, state: np.ndarray) -> np.ndarray: ...


class TokenArpa(ArpaScorer):
    """For a model over the recogniser's tokens. If it has no space, spaces are passed over for nothing."""

    def __init__(self, arpa: Arpa, tokenizer: Tokenizer) -> None:
        super().__init__(arpa)
        ids = {word: number for number, word in enumerate(arpa.words)}
        space = next((ids[mark] for mark in SPACES if mark in ids), -1)
        names = (token.replace(" ", "▁") for token in tokenizer.tokens)
        self._words = np.array([space if name == "▁" else ids.get(name, UNKNOWN) for name in names])
        self._words[tokenizer.end] = END

    def _read(self, state: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        words = self._words[tokens]
        return np.where(words[:, None] < 0, state, self.arpa.follow(state, words))

    def _score(self, state: np.ndarray) -> np.ndarray:
        return self.arpa.score_all(state)[:, self._words] * (self._words >= 0)


class WordArpa(ArpaScorer):
    """For a model over words. A word is scored when it ends, and the state's last column is how it began.

    Until then it is charged for the likeliest word that begins so, which lets it be compared with finished
    ones. A word that the model lacks costs `<unk>`, and an even guess for each token past the known part.
    """

    _ROOT, _ASTRAY = 0, -1

    def __init__(self, arpa: Arpa, tokenizer: Tokenizer) -> None:
        super().__init__(arpa)
        self._size, self._space, self._end = len(tokenizer), tokenizer.tokens.index(" "), tokenizer.end
        unigrams, children = arpa.levels[0].scores.tolist(), dict[int, int]()
        word_at, charged = [UNKNOWN], [0.0]
        for word in sorted(range(END + 1, len(arpa.words)), key=lambda word: -unigrams[word]):
            spelt, node = tokenizer.encode(arpa.words[word]), self._ROOT
            if tokenizer.decode(spelt) != arpa.words[word]:
                continue
            for token in spelt:
                if (node := children.setdefault(node * self._size + token, len(word_at))) == len(word_at):
                    word_at.append(UNKNOWN)
                    charged.append(unigrams[word])
            word_at[node] = word
        self.writable = np.count_nonzero(word_at)
        self._edges, self._children = np.array([*sorted(children.items()), (2**62, self._ASTRAY)]).T.copy()
        self._word_at = np.array([*word_at, UNKNOWN])
        self._charged = np.array([*charged, unigrams[UNKNOWN]])
        self._guess = -math.log(tokenizer.emittable().sum())

    def _open(self, rows: int) -> np.ndarray:
        return np.column_stack([self.arpa.opening(rows), np.full(rows, self._ROOT)])

    def _after_word(self, state: np.ndarray) -> np.ndarray:
        contexts, nodes = state[:, :-1], state[:, -1]
        later = self.arpa.follow(contexts, self._word_at[nodes])
        return np.where(nodes[:, None] == self._ROOT, contexts, later)

    def _read(self, state: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        ends = tokens == self._space
        nodes = self._children[find_keys(self._edges, state[:, -1] * self._size + tokens)]
        contexts = np.where(ends[:, None], self._after_word(state), state[:, :-1])
        return np.column_stack([contexts, np.where(ends, self._ROOT, nodes)])

    def _score(self, state: np.ndarray) -> np.ndarray:
        nodes = state[:, -1]
        paid = self._charged[nodes]
        scores = np.repeat((self._charged[self._ASTRAY] - paid + self._guess)[:, None], self._size, 1)
        rows, tokens, places = continuations(self._edges, self._size, nodes)
        scores[rows, tokens] = self._charged[self._children[places]] - paid[rows]
        word = self.arpa.score(state[:, :-1], self._word_at[nodes]) - paid
        scores[:, self._space] = np.where(nodes == self._ROOT, 0, word)
        ending = self.arpa.score(self._after_word(state), np.full(len(state), END))
        scores[:, self._end] = scores[:, self._space] + ending
        return scores


def arpa_scorer(arpa: Arpa, tokenizer: Tokenizer, name: str) -> ArpaScorer:
    """The kind is decided by where most of the probability of the 1-grams lies."""
    words, chances = arpa.words[END + 1 :], np.exp(arpa.levels[0].scores[END + 1 :])

    def mostly(flags: list[bool]) -> bool:
        return 2 * (chances * flags).sum() > chances.sum()

    tokens = {token.replace(" ", "▁") for token in tokenizer.tokens}
    if mostly([word in tokens or word in SPACES for word in words]):
        return TokenArpa(arpa, tokenizer)
    spells_words = isinstance(tokenizer, CharacterTokenizer) and " " in tokenizer.tokens
    is_of_words = not mostly([len(word) == 1 or word.startswith("▁") or word in SPACES for word in words])
    if is_of_words and spells_words and 2 * (scorer := WordArpa(arpa, tokenizer)).writable > len(words):
        return scorer
    some = " ".join(words[place] for place in np.argsort(-chances)[:5])
    raise KospeechError(
        f"{name} has entries such as '{some}', which this model cannot score. Give an ARPA file over the "
        f"model's own units{', or over words that it can write' if spells_words else ''}. Or make a language "
        "model from text with `kospeech train_lm`."
    )
