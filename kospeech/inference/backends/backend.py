"""The back end interface: whatever runs a recogniser on short clips."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from kospeech.decoding import DecodeSettings
from kospeech.errors import KospeechError
from kospeech.inference.backends.loops import past_loops
from kospeech.inference.output.transcript import Segment
from kospeech.tensors import Batch

if TYPE_CHECKING:
    from kospeech.inference.speech_model import SpeechModel


class Backend(ABC):
    """All that `Recognizer` and `eval` know of a model.

    Args:
        settings: One that needs more than the back end can do is refused.
        max_seconds: The longest clip that it should be given.
        can: What it can do besides `decode`. With `features` it is a `FeatureBackend`, with `align` its
            segments have word times, with `beam` it keeps several hypotheses, with `scorers` it adds up
            the scores of heads and language models, and with `stream` it is a `StreamingBackend`.
    """

    def __init__(self, settings: DecodeSettings, max_seconds: float, can: frozenset[str]) -> None:
        self.settings, self.max_seconds, self.can = settings, max_seconds, can
        try:
            settings.refuse_beyond(can, type(self).__name__)
        except ValueError as clash:
            raise KospeechError(str(clash)) from None

    @abstractmethod
    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        """A segment for each clip of 16 kHz samples, in their order, with times from the clip's start."""

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        """As `decode`, but it may save time by leaving out the words and what they add to the confidence."""
        return self.decode(clips, nbest)


class ModelBackend(Backend):
    """One that runs a `SpeechModel`, and hears a clip again in parts if its text repeats a phrase."""

    model: "SpeechModel"

    def decode(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return past_loops(partial(self.decode_once, nbest=nbest, timed=True), clips)

    def decode_untimed(self, clips: Sequence[np.ndarray], nbest: int = 1) -> list[Segment]:
        return past_loops(partial(self.decode_once, nbest=nbest, timed=False), clips)

    @abstractmethod
    def decode_once(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> list[Segment]: ...


@runtime_checkable
class FeatureBackend(Protocol):
    def decode_features(self, batch: Batch) -> list[Segment]:
        """As `decode`, from a store's features and with no word times, so that no audio is needed."""
