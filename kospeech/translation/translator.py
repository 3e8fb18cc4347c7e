"""Translating lines of text."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from kospeech.inference.output.transcript import Transcript
from kospeech.models import Model

if TYPE_CHECKING:
    from kospeech.translation.task import TranslationTask


class Translation(NamedTuple):
    text: str
    score: float
    """The log probability of the text, with any length penalty."""


class Translator:
    """Made by `kospeech.load_translator`."""

    def __init__(self, task: "TranslationTask", network: Model) -> None:
        self._task, self._model = task, network

    def translate(self, line: str) -> str:
        return self.translate_all([line])[0].text

    def translate_all(self, lines: Sequence[str]) -> list[Translation]:
        """In batches. A blank line stays blank, and a long one is cut, at spaces if it has them."""
        width = self._task.settings.data.max_characters
        tidy = (" ".join(unicodedata.normalize("NFC", line).split()) for line in lines)
        cut = [textwrap.wrap(line, width, break_on_hyphens=False, drop_whitespace=False) for line in tidy]
        found = iter(self._search([piece.strip() for pieces in cut for piece in pieces]))
        return [_joined(pieces, [next(found) for _ in pieces]) for pieces in cut]

    def postprocess(self, transcript: Transcript) -> Transcript:
        """Rewrite each segment. Its word times are dropped, as the new text has other words."""
        texts = self.translate_all([segment.text for segment in transcript.segments])
        pairs = zip(transcript.segments, texts, strict=True)
        return replace(
            transcript, segments=[replace(old, text=new.text, words=[]) for old, new in pairs if new.text]
        )

    def _search(self, sources: list[str]) -> list[Translation]:
        task, found = self._task, {}
        dataset = task.evaluation_set(sources)
        for rows in task.decoding_plan(dataset):
            hypotheses = task.search(self._model, dataset.fetch(rows, 0), task.settings.decode.beam)
            for row, best in zip(rows.tolist(), hypotheses, strict=True):
                found[row] = Translation(task.target.decode(best.ids), best.score)
        return [found[row] for row in range(len(sources))]


def _joined(pieces: list[str], parts: list[Translation]) -> Translation:
    """With a space only where the source was cut at one."""
    pairs = zip(pieces, parts, strict=True)
    spaced = (" " * piece.startswith(" ") + part.text + " " * piece.endswith(" ") for piece, part in pairs)
    return Translation(" ".join("".join(spaced).split()), sum(part.score for part in parts))
