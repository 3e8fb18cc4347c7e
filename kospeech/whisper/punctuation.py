"""Keeping Whisper's punctuation, although most corpora have none.

The pretrained model reads each label beside the model that is tuned. Whatever chance it gives to a mark
before a token stays a target, and the label's token gets the rest.
"""

import re

import torch
from torch import Tensor

from kospeech.hardware import to_device
from kospeech.models.heads.decoder import Prediction
from kospeech.models.heads.head import Marks
from kospeech.text.units import Tokenizer

_MARK = re.compile(rb"[.,?!]+")


class Punctuation:
    def __init__(self, tokenizer: Tokenizer, device: torch.device) -> None:
        tokens = tokenizer.token_bytes()
        is_mark = torch.tensor([bool(_MARK.fullmatch(token)) for token in tokens])
        is_digit = torch.tensor([token[:1].isdigit() for token in tokens])
        self._ids, self._is_mark, self._is_digit = (
            to_device(one, device) for one in (is_mark.nonzero()[:, 0], is_mark, is_digit)
        )

    def marks(self, of_pretrained: Prediction) -> Marks:
        chances = of_pretrained.logits.float().softmax(-1).index_select(-1, self._ids)
        return Marks(self._ids, chances * ~self._left_to_labels(of_pretrained.targets)[..., None])

    def _left_to_labels(self, targets: Tensor) -> Tensor:
        """All of a label that has punctuation of its own, and any mark inside a number."""
        is_mark = self._is_mark[targets]
        return is_mark | (is_mark[:, :-1] & ~self._is_digit[targets[:, 1:]]).any(1, keepdim=True)
