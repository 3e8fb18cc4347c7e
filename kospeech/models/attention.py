"""Attention within a sequence, and from a decoder to an encoder's output."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kospeech.models.layers import Dropout, position_angles
from kospeech.models.past import Past
from kospeech.tensors import Padded

SHORT_STEPS = 1000


def check_heads(size: int, heads: int) -> None:
    if size % (2 * heads):
        raise ValueError(f"size ({size}) should be a multiple of twice the number of heads ({heads}).")


def split_heads(values: Tensor, heads: int) -> Tensor:
    """[batch, time, size] → [batch, heads, time, size / heads]"""
    return values.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(values: Tensor) -> Tensor:
    return values.transpose(1, 2).flatten(2)


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    """Scaled dot-product attention over [batch, heads, time, head size], to the keys that are `visible`."""
    if _is_faster_unfused(query):
        return attention_weights(query, key, visible) @ value
    return scaled_dot_product_attention(query, key, value, visible)


def _is_faster_unfused(query: Tensor) -> bool:
    """For sequences as short as speech has, the CPU's fused backward pass is several times slower."""
    return query.device.type == "cpu" and query.requires_grad and query.size(2) <= SHORT_STEPS


def attend_causally(
    query: Tensor, new: Tensor, past: Tensor | None, visible: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Attend to earlier steps only: over a whole sequence, or from one step after `past`.

    `new` and `past` are keys and values, [batch, 2, heads, time, head size]. Also returns the next `past`.
    A mask of the `visible` steps takes the place of that rule.
    """
    if past is not None or visible is not None:
        seen = new if past is None else torch.cat([past, new], 3)
        return attend(query, seen[:, 0], seen[:, 1], visible), seen
    key, value = new.unbind(1)
    if _is_faster_unfused(query):
        return attend(
            query, key, value, torch.ones(query.size(2), query.size(2), dtype=torch.bool).tril()
        ), new
    # A GPU's fastest kernel takes no mask, but it can be told this.
    return scaled_dot_product_attention(query, key, value, is_causal=True), new


def attention_weights(query: Tensor, key: Tensor, visible: Tensor | None) -> Tensor:
    scores = (query * query.size(-1) ** -0.5) @ key.mT
    if visible is not None:  # As in torch's attention, it is a mask or a bias.
        bias = visible if visible.is_floating_point() else torch.where(visible, 0.0, -torch.inf)
        scores = scores.add_(bias.to(scores.dtype))
    return scores.softmax(-1)


class Rotation:
    """Rotary positions: turns queries and keys so that their product depends only on their distance."""

    def __init__(self, steps: int, head_size: int, like: Tensor) -> None:
        angles = position_angles(0, steps, head_size, like.device)
        angles = torch.cat([-angles, angles], -1)
        self._cos, self._sin = angles.cos().to(like.dtype), angles.sin().to(like.dtype)

    def __call__(self, values: Tensor) -> Tensor:
        return _Rotate.apply(values, self._cos, self._sin)

    def last(self, values: Tensor) -> Tensor:
        """For values that hold only the last of the steps."""
        return _Rotate.apply(values, self._cos[-values.size(-2) :], self._sin[-values.size(-2) :])


class _Rotate(torch.autograd.Function):
    """A rotation's gradient is the rotation back, so nothing has to be kept for it."""

    @staticmethod
    def forward(context: Any, values: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        context.save_for_backward(cos, sin)
        return _turn(values, cos, sin, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        cos, sin = context.saved_tensors
        return _turn(gradient, cos, sin, -1), None, None


def _turn(values: Tensor, cos: Tensor, sin: Tensor, way: int) -> Tensor:
    return (values * cos).addcmul_(values.roll(values.size(-1) // 2, -1), sin, value=way).to(values.dtype)


class SelfAttention(nn.Module):
    """A residual branch: normalise, attend, project and drop out."""

    def __init__(self, size: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(size)
        self.project = nn.Linear(size, 3 * size)
        self.output = nn.Sequential(nn.Linear(size, size), Dropout(dropout))

    def forward(self, values: Tensor, visible: Tensor, rotate: Rotation, past: Past | None = None) -> Tensor:
        """[batch, time, size] → the same. `visible` broadcasts to [batch, heads, time, keys].

        With a `past`, the first keys are those of earlier chunks.
        """
        if past is None:
            placed, value = self._project(values).split(2 * self.heads, 1)
            query, key = rotate(placed).chunk(2, 1)
        else:  # Keys are kept unturned, so that positions stay small however long a stream lasts.
            query, new = self._project(values).split([self.heads, 2 * self.heads], 1)
            key, value = past.before(new, visible.size(-1) - values.size(1), dim=2).chunk(2, 1)
            query, key = rotate.last(query), rotate(key)
        return self.output(join_heads(attend(query, key, value, visible)))

    def causal(self, values: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        """Attend to earlier steps only, as `attend_causally` does."""
        query, new = self._project(values).split([self.heads, 2 * self.heads], 1)
        attended, seen = attend_causally(query, new.unflatten(1, (2, self.heads)), past)
        return self.output(join_heads(attended)), seen

    def _project(self, values: Tensor) -> Tensor:
        """[batch, 3 × heads, time, head size]: the queries, the keys and the values."""
        return split_heads(self.project(self.norm(values)), 3 * self.heads)


class Memory(NamedTuple):
    """An encoder's output, projected once for all of a decoder's steps and hypotheses."""

    keys: Tensor
    values: Tensor
    valid: Tensor


class CrossAttention(nn.Module):
    """Scaled dot-product attention to a memory, with one head or several."""

    def __init__(self, size: int, memory_size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(memory_size, 2 * size)
        self.output = nn.Linear(size, size)

    def remember(self, encoded: Padded) -> Memory:
        keys, values = split_heads(self.key_value(encoded.values), 2 * self.heads).chunk(2, 1)
        return Memory(keys, values, encoded.valid[:, None, None, :])

    def forward(
        self, queries: Tensor, memory: Memory, previous: Tensor | None = None, weigh: bool = False
    ) -> tuple[Tensor, Tensor | None]:
        """[batch × beam, steps, size] → the same, and if `weigh` the weights [batch × beam, steps, time]."""
        # An utterance's hypotheses pose as extra steps, so its memory is never copied for them.
        query = split_heads(self.query(queries).view(len(memory.keys), -1, queries.size(-1)), self.heads)
        attended = attend(query, memory.keys, memory.values, memory.valid)
        weights = None
        if weigh:
            weights = attention_weights(query, memory.keys, memory.valid).mean(1).view(*queries.shape[:2], -1)
        return self.output(join_heads(attended)).view_as(queries), weights


class LocationAttention(nn.Module):
    """Additive attention that also sees where it looked a step ago, so it goes one step at a time."""

    def __init__(self, size: int, memory_size: int, channels: int = 10, kernel: int = 31) -> None:
        super().__init__()
        inner = min(size, 128)
        self.query = nn.Linear(size, inner, bias=False)
        self.key = nn.Linear(memory_size, inner)
        self.filters = nn.Conv1d(1, channels, kernel, padding="same", bias=False)
        self.location = nn.Linear(channels, inner, bias=False)
        self.energy = nn.Linear(inner, 1, bias=False)
        self.output = nn.Linear(memory_size, size)

    def remember(self, encoded: Padded) -> Memory:
        return Memory(self.key(encoded.values)[:, None], encoded.values, encoded.valid[:, None, :])

    def forward(
        self, queries: Tensor, memory: Memory, previous: Tensor | None = None, weigh: bool = True
    ) -> tuple[Tensor, Tensor]:
        """As `CrossAttention`, for one step. `previous` [batch × beam, 1, time] is the last weights."""
        batch, time = memory.values.shape[:2]
        if previous is None:
            previous = queries.new_zeros(len(queries), 1, time)
            previous[..., 0] = 1
        cues = (self.query(queries) + self.location(self.filters(previous).mT)).unflatten(0, (batch, -1))
        scores = self.energy(torch.tanh(cues + memory.keys)).squeeze(-1)
        weights = scores.masked_fill(~memory.valid, -torch.inf).softmax(-1)
        return self.output(weights @ memory.values).view_as(queries), weights.view(len(queries), 1, time)
