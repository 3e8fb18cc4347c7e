"""Batch plans. A plan is a pure function of integer lengths, settings, a seed and an epoch.

Clips alike in both lengths are alike in tokens a frame, so each batch pulls the model towards one speaking
rate, which can stall CTC. When fast and slow batches take turns, the pulls partly cancel in the momentum.
When they share an update, they cancel at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.config import Settings
from kospeech.data.store.ragged import narrowed
from kospeech.registry import Registry
from kospeech.tensors import Plan, fill_batches, longest_first

BANDS = 16
"""Of speaking rate. Within a band, batches keep their shuffled order."""


@dataclass(frozen=True)
class Lengths:
    """The length of each row: frames of source, and tokens of target."""

    source: np.ndarray
    target: np.ndarray


STRATEGIES: Registry[Callable[[Lengths, "BatchingSettings", np.random.Generator], Plan]]
STRATEGIES = Registry("batching strategy")


class BatchingSettings(Settings):
    strategy: Annotated[str, STRATEGIES.key()] = "joint"
    """What the rows of a batch have in common. With `joint`, they are alike in both audio length and label
    length."""
    max_seconds: float | Literal["auto"] = 200.0
    """The padded audio in a batch of `audio` or `joint`: its rows times its longest clip. A longer clip goes
    alone. With `auto`, the trainer finds the largest value that fits in memory."""
    max_tokens: int | None = Field(None, ge=1)
    """The padded tokens on each side of a batch of text. It takes the place of `max_seconds`."""
    size: int | None = Field(None, ge=1)
    """The rows in a batch of `random` or `label`. Null means as many average clips as fill `max_seconds`. For
    `audio` and `joint` it is an upper limit."""
    row_multiple: int = Field(1, ge=1)
    """The rows in a batch of `audio` or `joint` are cut back to a multiple of this, where there are that
    many. The fastest LSTM kernels of a GPU need a multiple of 8."""
    order: Literal["balanced", "shuffled"] = "balanced"
    """The order of grouped batches. With `balanced`, batches of fast and slow speech alternate."""

    @field_validator("max_seconds", mode="before")
    @classmethod
    def _is_positive_or_auto(cls, seconds: Any) -> Any:
        if seconds != "auto" and not (type(seconds) in (int, float) and 0 < seconds < np.inf):
            raise ValueError(f"should be a positive number or 'auto', but is {seconds!r}.")
        return seconds

    @property
    def max_padded(self) -> int:
        """In tokens or frames. Until a trainer has measured what `auto` is, it plans as the default does."""
        seconds = BatchingSettings().max_seconds if self.max_seconds == "auto" else self.max_seconds
        return self.max_tokens or max(1, int(float(seconds) * FRAMES_PER_SECOND))

    def capped(self, lengths: Lengths) -> np.ndarray:
        """The length of each row that counts against `max_padded`."""
        return np.maximum(lengths.source, lengths.target + 1) if self.max_tokens else lengths.source

    def rows_for(self, lengths: Lengths) -> int:
        return self.size or max(1, round(self.max_padded / self.capped(lengths).mean()))


def plan_epoch(lengths: Lengths, settings: BatchingSettings, seed: int, epoch: int) -> Plan:
    """Put every row in exactly one batch."""
    if len(lengths.source) == 0:
        return []
    return STRATEGIES[settings.strategy](lengths, settings, np.random.default_rng([seed, epoch]))


@STRATEGIES.register("random")
def random_batches(lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator) -> Plan:
    return in_batches(rng.permutation(len(lengths.source)), settings.rows_for(lengths))


@STRATEGIES.register("label")
def label_batches(lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator) -> Plan:
    size = settings.rows_for(lengths)
    plan, whole = shuffle_whole_batches(longest_first(lengths.target), size, rng), len(lengths.target) // size
    return _ordered(plan[:whole], lengths, settings, rng) + plan[whole:]


@STRATEGIES.register("audio")
def audio_batches(lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator) -> Plan:
    order = np.argsort(lengths.source + rng.random(len(lengths.source)))
    return _filled(order, lengths, settings, rng)


@STRATEGIES.register("joint")
def joint_batches(lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator) -> Plan:
    """Cut the durations into narrow slabs at a random offset, and sort each slab by label length."""
    # A slab must hold enough batches for its labels to be told apart, so fewer batches need wider slabs.
    batches = max(lengths.source.sum() / settings.max_padded, len(lengths.source) / (settings.size or np.inf))
    width = 0.375 / np.cbrt(max(batches, 30))
    # Short rows add little padding and have many batch-mates, so their slabs are relatively wider.
    slab = np.floor(np.log(np.maximum(lengths.source, 1) + lengths.source.mean()) / width + rng.random())
    # Every other slab runs backwards, so that a batch that spans two of them still has like labels.
    longest = int(lengths.target.max())
    keys = np.where(slab % 2, lengths.target, longest - lengths.target) + slab * (longest + 1)
    keys += rng.random(out=slab)  # In place, since these arrays decide a large corpus's peak memory.
    order = narrowed(np.argsort(keys))
    del slab, keys
    return _filled(order, lengths, settings, rng)


def shuffle_whole_batches(
    order: np.ndarray, size: int, rng: np.random.Generator, drop_remainder: bool = False
) -> Plan:
    """Cut `order` into batches of `size` and shuffle them. A short remainder stays last, or is dropped."""
    whole = len(order) - len(order) % size
    remainder = [] if drop_remainder else in_batches(order[whole:], size)
    return _shuffled(in_batches(order[:whole], size), rng) + remainder


def padded_sizes(plan: Plan, lengths: np.ndarray) -> np.ndarray:
    """[batches]: the cells of each batch, padding included."""
    rows = np.array([len(batch) for batch in plan])
    return np.maximum.reduceat(lengths[np.concatenate(plan)], rows.cumsum() - rows) * rows


def padding_share(plan: Plan, lengths: np.ndarray) -> float:
    """The share of all cells that are padding."""
    return float(1 - lengths[np.concatenate(plan)].sum() / max(1, padded_sizes(plan, lengths).sum()))


def speaking_rates(plan: Plan, lengths: Lengths) -> np.ndarray:
    """[batches]: the tokens of each batch, for each of its frames."""
    rows, starts = np.concatenate(plan), np.cumsum([0, *map(len, plan[:-1])])
    frames, tokens = (np.add.reduceat(side[rows], starts) for side in (lengths.source, lengths.target))
    return tokens / np.maximum(frames, 1)


def paired_order(rates: np.ndarray) -> np.ndarray:
    """An order of shuffled batches that pairs the slowest with the fastest, and so on. An odd one is last."""
    rising, half = np.argsort(rates, kind="stable"), len(rates) // 2
    pairs = np.stack([rising[:half], rising[::-1][:half]], 1)
    return np.append(pairs[np.argsort(pairs[:, 0])], rising[half : len(rates) - half])


def _by_band(values: np.ndarray) -> np.ndarray:
    """The order that sorts `values` into bands of equal count, and leaves each band as it was."""
    ranks = np.argsort(np.argsort(values, kind="stable"))
    return np.argsort(ranks * BANDS // len(values), kind="stable")


def _filled(
    order: np.ndarray, lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator
) -> Plan:
    capped = settings.capped(lengths)
    plan = fill_batches(order, capped, settings.max_padded, settings.size, settings.row_multiple)
    return _ordered(_shuffled(plan, rng), lengths, settings, rng)


def _ordered(shuffled: Plan, lengths: Lengths, settings: BatchingSettings, rng: np.random.Generator) -> Plan:
    """In the balanced order, any few batches in a row have about the mean rate of speech."""
    # As few as `BANDS` are over too soon to pull far, and would hardly be shuffled.
    if settings.order == "shuffled" or len(shuffled) <= BANDS:
        return shuffled
    # Steps of the golden ratio round a circle leave it evenly covered, wherever they start and stop.
    order = np.arange(len(shuffled))
    wanted = (rng.random() + order * (5**0.5 - 1) / 2) % 1
    order[_by_band(wanted)] = _by_band(speaking_rates(shuffled, lengths))
    return [shuffled[index] for index in order]


def in_batches(order: np.ndarray, size: int) -> Plan:
    return [order[start : start + size] for start in range(0, len(order), size)]


def _shuffled(plan: Plan, rng: np.random.Generator) -> Plan:
    return [plan[index] for index in rng.permutation(len(plan))]
