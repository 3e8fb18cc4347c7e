"""The encoder interface."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.registry import Registry
from kospeech.tensors import Padded

ENCODERS: Registry[type["Encoder"]] = Registry("encoder")
ENCODERS.lazy("whisper", "kospeech.whisper")
EncoderSection = Annotated[Choice, ENCODERS.section("listener")]


class Encoder(nn.Module):
    """Built as `Encoder(settings, input_size)`. Maps `Padded` to `Padded`, whatever the padding holds."""

    output_size: int


class PretrainedEncoder(Encoder, ABC):
    """One that already hears. It reads the features itself, so its model has no subsampler.

    Its lower part may be frozen. That part gives one step for every two frames.
    """

    frozen_size: int
    """The values in a step of the frozen part's output."""
    _is_past_frozen = False

    @classmethod
    @abstractmethod
    def complete(cls, config: dict[str, Any]) -> dict[str, Any]:
        """A whole config, not yet checked, with what this encoder implies for it."""

    @classmethod
    @abstractmethod
    def max_frames(cls, settings: Any) -> int: ...

    @abstractmethod
    def initialize(self) -> None:
        """Load the pretrained weights."""

    @abstractmethod
    def pretrained_weights(self) -> list[Tensor]:
        """Frozen or not."""

    @abstractmethod
    def run_frozen(self, features: Padded) -> Padded: ...

    @abstractmethod
    def run_trained(self, steps: Padded) -> Padded: ...

    def forward(self, source: Padded) -> Padded:
        if self._is_past_frozen:
            steps = source.values.reshape(len(source.values), -1, self.frozen_size)
            return self.run_trained(Padded(steps, source.lengths // 2))
        return self.run_trained(self.run_frozen(source))

    @contextmanager
    def past_frozen(self) -> Iterator[None]:
        """Here its input is the frozen part's output, with each step cut into two frames."""
        self._is_past_frozen = True
        try:
            yield
        finally:
            self._is_past_frozen = False
