"""Storing the output of an encoder's frozen layers, so that no epoch computes it again."""

import hashlib
import os
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import FrontEnd
from kospeech.config import Choice, flatten
from kospeech.data.prepare.arrays import ensure_features
from kospeech.data.store.ragged import RaggedArray
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError
from kospeech.hardware import decoding_in, pick_device, pick_precision
from kospeech.models.encoders.encoder import ENCODERS, PretrainedEncoder
from kospeech.tasks.speech.settings import SpeechSettings
from kospeech.tensors import Padded


class FrozenOutput(FrontEnd):
    """A front end whose frames are halves of the encoder's steps, so that a second still has 100 of them."""

    stores = "the output of the frozen layers"

    class Settings(Choice):
        weights: str
        precision: str

    def __init__(
        self, front_end: FrontEnd, encoder: PretrainedEncoder, max_frames: int, precision: str
    ) -> None:
        super().__init__(self.Settings(name="frozen", weights=_digest(encoder), precision=precision))
        self.size, self.encoder = encoder.frozen_size // 2, encoder
        self._front_end, self._max_frames = front_end, max_frames

    def count_frames(self, samples: Any) -> Any:
        frames = np.minimum(self._front_end.count_frames(samples), self._max_frames)
        return frames + frames % 2

    @torch.no_grad()
    def extract(self, samples: np.ndarray) -> np.ndarray:
        frames = torch.from_numpy(self._front_end.extract(samples))
        features = Padded(frames[None].to(next(self.encoder.parameters())), torch.tensor([len(frames)]))
        features = features.with_values(self._front_end.normalize(features.values, features.valid))
        with decoding_in(features.values.device, self.settings.precision):
            steps = self.encoder.run_frozen(features).values
        return steps.reshape(-1, self.size).half().cpu().numpy()

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        return features

    @property
    def band_hertz(self) -> np.ndarray:
        raise NotImplementedError("An encoder's output has no spectrum to shift.")

    def check(self, encoder: PretrainedEncoder) -> None:
        if _digest(encoder) != self.settings.weights:
            raise KospeechError(
                "The frozen layers of this run are not those of model.encoder.pretrained, whose output is "
                "what data.store_frozen keeps. Set data.store_frozen=false."
            )


def store_frozen_output(
    store: Store, settings: SpeechSettings, front_end: FrontEnd
) -> tuple[FrozenOutput, RaggedArray]:
    section = settings.model.encoder  # type: ignore[attr-defined]
    encoder = ENCODERS[section.name](section, front_end.size)
    assert isinstance(encoder, PretrainedEncoder)
    encoder.initialize()
    given = dict(flatten(settings.plain()))
    device = pick_device(given.get("train.device", "auto"), int(os.environ.get("LOCAL_RANK", 0)))
    precision = pick_precision(given.get("train.precision", "auto"), device)
    frozen = FrozenOutput(front_end, encoder.eval().to(device), settings.window.most, precision)
    stored = ensure_features(store, frozen, workers=1)  # The encoder has torch's threads.
    encoder.cpu()
    return frozen, stored


def _digest(encoder: PretrainedEncoder) -> str:
    digest = hashlib.sha256()
    for weight in encoder.pretrained_weights():
        if not weight.requires_grad:
            digest.update(weight.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()
