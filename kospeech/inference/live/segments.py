"""Where a stream's segments end, judged by the best path of the CTC head."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kospeech.decoding.running import RunningBeam
from kospeech.decoding.search import allowed_in_a_path, collapse
from kospeech.text.units import Tokenizer


class Stretch(NamedTuple):
    first: int
    """The place of its first step in the stream."""
    steps: Tensor
    """[time, size]"""


class OpenSegment:
    """The steps since the last segment ended. It drops silence, and never grows much past `most_steps`.

    Its text is that of the `beam`, or without one, that of the best path.
    """

    def __init__(
        self, tokenizer: Tokenizer, pause_steps: int, most_steps: int, beam: RunningBeam | None = None
    ) -> None:
        self._beam, self._scores = beam, list[np.ndarray]()
        self._beam_steps = 0
        self._tokenizer, self._pause, self._most = tokenizer, pause_steps, most_steps
        self._allowed, tokens = allowed_in_a_path(tokenizer), [*tokenizer.tokens, ""]
        self._writes = np.array([bool(token.strip()) for token in tokens])
        self._begins_word = np.array([token.startswith(" ") for token in tokens])
        self.first, self._path = 0, np.zeros(0, int)
        self._steps: Tensor | None = None

    def text(self) -> str:
        if self._beam is None or not self._writes[self._path].any():
            return self._tokenizer.decode(collapse(self._path.tolist(), len(self._tokenizer)))
        for scores in self._scores[self._beam_steps :]:
            self._beam.advance(scores)
        self._beam_steps = len(self._scores)
        return self._tokenizer.decode(self._beam.best)

    def add(self, steps: Tensor, scores: np.ndarray) -> None:
        """`scores` [time, ids + 1] are the CTC head's log probabilities for those `steps`."""
        self._steps = steps if self._steps is None else torch.cat([self._steps, steps])
        self._path = np.append(self._path, np.where(self._allowed, scores, -np.inf).argmax(1))
        self._scores += list(scores)

    def take_ended(self, is_last: bool) -> Iterator[Stretch]:
        """The stretches of speech that are over."""
        while self._steps is not None and (end := self._next_cut() or (len(self._path) if is_last else 0)):
            stretch = Stretch(self.first, self._steps[:end])
            has_speech = self._writes[self._path[:end]].any()
            self.first, self._steps, self._path = self.first + end, self._steps[end:], self._path[end:]
            self._scores, self._beam_steps = self._scores[end:], 0
            if self._beam:
                self._beam.restart()
            if has_speech:
                yield stretch

    def _next_cut(self) -> int:
        """How many of the steps are done with."""
        length, marks = len(self._path), np.flatnonzero(self._writes[self._path])
        if not len(marks):
            return max(0, length - min(self._pause, self._most // 2))
        quiet = np.diff(marks, append=length) - 1
        if quiet.max() >= self._pause:
            return int(marks[(quiet >= self._pause).argmax()] + 1 + self._pause // 2)
        if length < self._most:
            return 0
        # With no pause in time, it ends in the widest gap between two words, and not too near its start.
        words = self._begins_word[self._path].cumsum()
        ends_word = np.diff(words[marks], append=words[-1]) > 0
        best = np.lexsort([quiet, ends_word, marks > length // 3])[-1]
        return int(marks[best] + 1 + quiet[best] // 2)
