"""Taking the padding out of a batch, for layers that treat each step alone."""

import torch
from torch import Tensor

from kospeech.hardware import to_device
from kospeech.tensors import Padded, valid_steps


class Packing:
    """Moves values between the shape of one padded batch and a plain list of its real steps."""

    def __init__(self, like: Padded) -> None:
        self._shape = like.values.shape[:2]
        if torch.compiler.is_exporting():  # An exported graph takes no padding.
            self.has_padding = False
            return
        # Found on the CPU, where the lengths are, so that a GPU is not waited for.
        real = valid_steps(like.lengths, self._shape[1], torch.device("cpu")).flatten().nonzero().flatten()
        self._real = to_device(real, like.values.device)
        self.has_padding = len(real) < self._shape.numel()

    def pack(self, values: Tensor) -> Tensor:
        """[batch, time, size] → [real steps, size]"""
        steps = values.flatten(0, 1)
        return steps.index_select(0, self._real) if self.has_padding else steps

    def unpack(self, steps: Tensor) -> Tensor:
        """[real steps, size] → [batch, time, size], with zeros as padding."""
        if self.has_padding:
            steps = steps.new_zeros(self._shape.numel(), steps.size(1)).index_put_((self._real,), steps)
        return steps.unflatten(0, self._shape)
