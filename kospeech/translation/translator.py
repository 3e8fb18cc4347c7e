"""Translating lines of text."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from kospeech.decoding import BeamSearch
from kospeech.hardware import decoding_in
from kospeech.inference.transcript import Transcript
from kospeech.models import Model
from kospeech.models.heads.head import DECODER
from kospeech.tensors import Batch
from kospeech.text.units import Tokenizer
from kospeech.translation.settings import TranslationSettings
from kospeech.translation.store import PairDataset

SPARE_TOKENS = 10


class Translation(NamedTuple):
    text: str
    score: float
    """The log probability of the text, with any length penalty."""


@dataclass(frozen=True, eq=False)
class Translator:
    """Made by `kospeech.load_translator`."""

    network: Model
    source: Tokenizer
    target: Tokenizer
    settings: TranslationSettings

    def translate(self, line: str) -> str:
        return self.translate_all([line])[0].text

    def translate_all(self, lines: Sequence[str]) -> list[Translation]:
        """In batches. A blank line stays blank, and a long one is cut, at spaces if it has them."""
        width = self.settings.data.max_characters
        tidy = (" ".join(unicodedata.normalize("NFC", line).split()) for line in lines)
        cut = [textwrap.wrap(line, width, break_on_hyphens=False, drop_whitespace=False) for line in tidy]
        found = iter(self._translate_pieces([piece.strip() for pieces in cut for piece in pieces]))
        return [_joined(pieces, [next(found) for _ in pieces]) for pieces in cut]

    def postprocess(self, transcript: Transcript) -> Transcript:
        """Rewrite each segment. Its word times are dropped, as the new text has other words."""
        texts = self.translate_all([segment.text for segment in transcript.segments])
        pairs = zip(transcript.segments, texts, strict=True)
        segments = [replace(old, text=new.text, words=[]) for old, new in pairs if new.text]
        return replace(transcript, segments=segments)

    @torch.no_grad()
    def search(self, batch: Batch, beam: int) -> list[Translation]:
        """Each row's best."""
        device, decode = next(self.network.parameters()).device, self.settings.decode
        limits = (batch.source_lengths * decode.max_length_ratio + SPARE_TOKENS).to(device)
        search = BeamSearch(decode.model_copy(update={"beam": beam}), self.target)
        with decoding_in(device, decode.precision_on(device)):
            encoded = self.network.encode(batch.source.to(device), batch.source_lengths)
            found = search({DECODER: self.network.named_heads()[DECODER]}, encoded, limits)
        return [Translation(self.target.decode(best.ids), best.score) for best, *_ in found]

    def _translate_pieces(self, pieces: list[str]) -> list[Translation]:
        dataset, decode = PairDataset.of_sources(self.source, self.target, pieces), self.settings.decode
        found: dict[int, Translation] = {}
        for rows in dataset.decoding_plan(decode.batch_tokens):
            found.update(zip(rows.tolist(), self.search(dataset.fetch(rows, 0), decode.beam), strict=True))
        return [found[row] for row in range(len(pieces))]


def _joined(pieces: list[str], parts: list[Translation]) -> Translation:
    """With a space only where the source was cut at one."""
    pairs = zip(pieces, parts, strict=True)
    spaced = (" " * piece.startswith(" ") + part.text + " " * piece.endswith(" ") for piece, part in pairs)
    return Translation(" ".join("".join(spaced).split()), sum(part.score for part in parts))
