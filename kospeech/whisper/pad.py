"""Whisper's pad, encoded once and reused for every clip.

A stock Whisper needs all 30 seconds, or it misses the end of the text and loops. But few of the pad's steps
depend on the speech: a margin after it, and the window's tail, where the encoder keeps notes on the whole
clip. So a clip computes only its own steps and those, and they attend to the keys and values of a stored pad.
Many of these are alike, so each head's are merged into a few clusters.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from kospeech.models.attention import Memory
from kospeech.models.layers import halved, zero_padding
from kospeech.tensors import Padded, valid_steps
from kospeech.whisper.features import WhisperMel

MARGIN_STEPS = 50
FIRST_STEP = 50
"""Of the stored pad. Before it came a second of speech."""
CLUSTERS, ROUNDS = 128, 5
UNSEEN = -1e4
"""The bias of a key that gets no attention. It fits in fp16."""


class Pad(NamedTuple):
    """For each layer of the encoder's self-attention, or of the decoder's cross-attention."""

    keys: Tensor
    """[layers, heads, clusters, head size]"""
    values: Tensor
    members: Tensor
    """[layers, heads, steps]: the cluster of each step before the tail."""
    tail: int
    """How many steps at the window's end each clip computes itself."""

    @classmethod
    def of_layers(cls, layers: Iterable[tuple[Tensor, Tensor, Tensor]], tail: int) -> Self:
        """From what `clusters` gives for each."""
        keys, values, members = map(torch.stack, zip(*layers, strict=True))
        return cls(keys, values, members, tail)

    def to(self, device: torch.device) -> Self:
        return type(self)(self.keys.to(device), self.values.to(device), self.members.to(device), self.tail)

    def own_part(self, features: Padded) -> tuple[Padded, Tensor]:
        """The frames that the clips compute themselves, and the place of each step in the window."""
        before_tail = (halved(features.lengths) + MARGIN_STEPS).clamp(FIRST_STEP, self.members.size(2))
        lengths, places = 2 * (before_tail + self.tail), torch.arange(int(before_tail.max()) + self.tail)
        in_tail = (places - before_tail[:, None]).clamp(max=self.tail - 1)
        places = places.where(in_tail < 0, self.members.size(2) + in_tail)
        filled = Padded(filled_to(features, int(lengths.max())).values, lengths)
        return filled.with_values(zero_padding(filled.values, filled.valid)), places

    def after(self, steps: Tensor) -> list[Memory]:
        """Each layer's pad for clips of so many `steps` [clips], with a bias [clips, heads, 1, clusters].

        A cluster weighs as much as those of its members that the clip has not computed itself.
        """
        shape = len(steps), *self.members.shape
        is_later = (~valid_steps(steps - self.tail, shape[3], self.keys.device)).float()[:, None, None]
        counts = self.keys.new_zeros(*shape[:3], self.keys.size(2))
        counts.scatter_add_(3, self.members.expand(shape), is_later.expand(shape))
        biases = counts.log().clamp(min=UNSEEN)[:, :, :, None].unbind(1)
        return list(map(Memory, self.keys, self.values, biases))


def tail_steps(layers: int) -> int:
    """An encoder with no more `layers` than whisper-small's hardly uses them."""
    return 75 if layers > 12 else 2


def clusters(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """k-means on one layer's steps, by the scores that some typical `queries` give them.

    Each argument is [heads, steps, head size]. The speech before the pad is in no cluster's mean.
    """
    with torch.autocast(keys.device.type, enabled=False):
        scores = keys.float() @ queries.float().mT
        centres = _far_apart(scores[:, FIRST_STEP:])
        for _ in range(ROUNDS):
            members = torch.cdist(scores, centres).argmin(2)
            belongs = nn.functional.one_hot(members[:, FIRST_STEP:], CLUSTERS).mT.float()
            shares = belongs / belongs.sum(2, keepdim=True).clamp(min=1)
            centres = shares @ scores[:, FIRST_STEP:]
        return shares @ keys[:, FIRST_STEP:].float(), shares @ values[:, FIRST_STEP:].float(), members


def _far_apart(points: Tensor) -> Tensor:
    """The first centres. A large model leans on a few odd steps, and so each of those gets its own."""
    chosen, distances = [points[:, :1]], torch.tensor(torch.inf)
    while len(chosen) < CLUSTERS:
        distances = distances.minimum((points - chosen[-1]).norm(dim=2, keepdim=True))
        chosen.append(points.take_along_dim(distances.argmax(1, keepdim=True), 1))
    return torch.cat(chosen, 1)


def filled_to(features: Padded, frames: int) -> Padded:
    """Every clip is cut to so many `frames`, or followed by its own level of silence."""
    values = nn.functional.pad(features.values, (0, 0, 0, frames - features.values.size(1)))
    valid = Padded(values, features.lengths).valid
    filled = values.where(valid[..., None], WhisperMel.silence(values, valid))
    return Padded(filled, torch.full_like(features.lengths, frames))


def followed_by(own: Memory, pad: Memory) -> Memory:
    """One memory for fused attention. `own.valid` is a mask, and the others are biases."""
    keys, values = (
        torch.cat([mine, stored.to(mine.dtype).expand(mine.size(0), -1, -1, -1)], 2)
        for mine, stored in ((own.keys, pad.keys), (own.values, pad.values))
    )
    return Memory(keys, values, biases(own.valid, pad.valid).to(keys.dtype))


def biases(valid: Tensor, of_pad: Tensor) -> Tensor:
    """[clips, 1, 1, time] and [clips, heads, 1, clusters] → [clips, heads, 1, time + clusters]"""
    return torch.cat([torch.where(valid, 0.0, UNSEEN).expand(*of_pad.shape[:3], -1), of_pad], 3)
