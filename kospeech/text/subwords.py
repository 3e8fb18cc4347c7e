"""SentencePiece subwords."""

import base64
import io
from collections.abc import Sequence
from typing import Any, Self

import sentencepiece

from kospeech.errors import KospeechError
from kospeech.text.units import UNITS, TextSettings, Tokenizer

WORD_START = "▁"


@UNITS.register("subword")
class SubwordTokenizer(Tokenizer):
    """A unigram model. Its labels are shorter than syllables', so decoding takes fewer steps."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._pieces = pieces = sentencepiece.SentencePieceProcessor(model_proto=base64.b64decode(model))
        self.tokens = [pieces.id_to_piece(index).replace(WORD_START, " ") for index in range(len(pieces))]
        self.start, self.end = pieces.bos_id(), pieces.eos_id()
        self.pad, self.unknown = pieces.pad_id(), pieces.unk_id()

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> Self:
        needed = len(set("".join(texts)) | {" "}) + 4
        if settings.subwords < needed:
            raise KospeechError(
                f"text.subwords={settings.subwords} cannot hold the training text's characters. "
                f"Set it to {needed} or more."
            )
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            vocab_size=settings.subwords,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            pad_id=3,
            num_threads=4,  # Fixed, because the pieces depend on it.
            minloglevel=2,
        )
        return cls(base64.b64encode(model.getvalue()).decode())

    def state(self) -> dict[str, Any]:
        return {"model": self._model}

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def decode(self, ids: Sequence[int]) -> str:
        return " ".join(self._pieces.decode([index for index in ids if index != self.unknown]).split())

    def covers(self, character: str) -> bool:
        return self.unknown not in self.encode(character)
