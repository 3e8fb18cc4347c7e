"""Rooms, noise and telephones. The loader draws them a row at a time; the device applies them to samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor
from torch.nn import functional

from kospeech.audio.augment.sounds import Sounds
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.config import PathList, Settings, Share
from kospeech.hardware import to_device

USUAL_CHANCE = 0.5
TELEPHONE_HERTZ = 300, 3400
MU = 255
QUIETEST_STRETCH = 0.01
"""As a share of its recording's power. The gap between two knocks must not be raised to their loudness."""


class SoundSettings(Settings):
    chance: Share = 0.0
    """The share of the clips that get it in an epoch. If you set only other keys here, it is 0.5."""
    folders: PathList = Field(default_factory=list)
    """Folders, zips or files of recordings. With none, the sounds are synthetic."""

    @model_validator(mode="before")
    @classmethod
    def _read_known_keys(cls, section: Any) -> Any:
        """`noise: my_folder` is short for `noise: {folders: my_folder}`."""
        if isinstance(section, str | list):
            section = {"folders": section}
        if isinstance(section, dict) and section:
            section = {"folders" if key == "name" else key: value for key, value in section.items()}
            section.setdefault("chance", USUAL_CHANCE)
        return super()._read_known_keys(section)  # type: ignore[operator]


class NoiseSettings(SoundSettings):
    snr: list[float] = Field([0.0, 20.0], min_length=2, max_length=2)
    """The lowest and the highest ratio of speech to noise, in dB."""
    max_minutes: float = Field(120.0, ge=1)
    """The most noise that is used. It stays in the device's memory, where an hour takes 115 MB."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not -40 <= self.snr[0] <= self.snr[1] <= 100:
            raise ValueError(f"snr should be [lowest, highest], from -40 to 100 dB, but is {self.snr}.")
        return self


@dataclass(frozen=True)
class Surroundings:
    """What clips may be heard through, and how often."""

    rooms: Sounds | None = None
    room_chance: float = 0.0
    noises: Sounds | None = None
    noise_chance: float = 0.0
    snr: Sequence[float] = (0.0, 0.0)
    telephone_chance: float = 0.0

    def draw(self, lengths: np.ndarray, generators: Sequence[np.random.Generator | None]) -> "Conditions":
        """For clips of `lengths` hops. One with no generator is left alone."""
        draws = np.array([np.ones(7) if rng is None else rng.random(7) for rng in generators]).reshape(-1, 7)
        return Conditions(self, lengths, draws)


@dataclass(frozen=True)
class Conditions:
    """What each clip of a batch is heard through. It does not depend on the clip's batch-mates."""

    surroundings: Surroundings
    lengths: np.ndarray
    """[batch], in hops of 10 ms."""
    draws: np.ndarray
    """[batch, 7], from 0 to 1: whether each of the three applies, the room, the noise, where, how loud."""

    def take(self, rows: list[int]) -> Self:
        return replace(self, lengths=self.lengths[rows], draws=self.draws[rows])

    def apply(self, hops: Tensor) -> Tensor:
        """[batch, hops, samples] → [batch, samples], with zeros past the lengths. It may change `hops`."""
        around, device = self.surroundings, hops.device
        stages: list[tuple[float, Callable[[Tensor, Tensor, np.ndarray], Tensor]]] = [
            (around.room_chance, self._reverberate),
            (around.noise_chance, self._add_noise),
            (around.telephone_chance, self._telephone),
        ]
        for (chance, change), draws in zip(stages, self.draws.T, strict=False):
            if len(rows := np.flatnonzero(draws < chance)):
                places, lengths = to_device(torch.from_numpy(np.stack([rows, self.lengths[rows]])), device)
                valid = (torch.arange(hops.size(1), device=device) < lengths[:, None])[..., None].float()
                changed = change(hops.index_select(0, places), valid, self.draws[rows])
                hops.index_copy_(0, places, changed * valid)
        return hops.flatten(1)

    def _reverberate(self, hops: Tensor, valid: Tensor, draws: np.ndarray) -> Tensor:
        """The echo past a clip's end is cut off, and the clip keeps its loudness."""
        assert self.surroundings.rooms
        samples, responses = hops.flatten(1), self.surroundings.rooms.whole(draws[:, 3], hops.device)
        size = 1 << (samples.size(1) + responses.size(1)).bit_length()  # cuFFT plans again for every size.
        spectra = torch.fft.rfft(samples, size) * torch.fft.rfft(responses, size)
        heard = torch.fft.irfft(spectra, size)[:, : samples.size(1)].reshape(hops.shape)
        return heard * (_power(hops, valid) / _power(heard, valid).clamp(min=1e-20)).sqrt()

    def _add_noise(self, hops: Tensor, valid: Tensor, draws: np.ndarray) -> Tensor:
        assert self.surroundings.noises
        noise = self.surroundings.noises.stretches(draws[:, 4], draws[:, 5], hops.size(1), hops.device)
        decibels = np.interp(draws[:, 6, None, None], (0, 1), self.surroundings.snr)
        shares = to_device(torch.from_numpy(10 ** (-decibels / 10)).float(), hops.device)
        gains = (shares * _power(hops, valid) / _power(noise, valid).clamp(min=QUIETEST_STRETCH)).sqrt()
        return hops.addcmul(noise, gains)

    def _telephone(self, hops: Tensor, valid: Tensor, draws: np.ndarray) -> Tensor:
        """Down to 8 kHz, through the 256 levels of μ-law, and back. The line is driven at half its range."""
        band = _telephone_band(hops.device)
        reach = band.size(2) // 2
        narrow = functional.conv1d(hops.flatten(1)[:, None], band, stride=2, padding=reach)
        narrow = (narrow.view(*valid.shape[:2], -1) * valid).view_as(narrow)
        limit = 2 * narrow.abs().amax(2, keepdim=True).clamp(min=1e-10)
        levels = ((MU * narrow.abs() / limit).log1p() * (127 / np.log1p(MU))).round()
        narrow = narrow.sign() * (levels * (np.log1p(MU) / 127)).expm1() * (limit / MU)
        wide = functional.conv_transpose1d(narrow, 2 * band, stride=2, padding=reach, output_padding=1)
        return wide.view_as(hops)


def _power(hops: Tensor, valid: Tensor) -> Tensor:
    """[batch, 1, 1]"""
    return (hops.square().mean(2, keepdim=True) * valid).sum(1, keepdim=True) / valid.sum(1, keepdim=True)


@cache
def _telephone_band(device: torch.device) -> Tensor:
    from scipy.signal import firwin

    taps = firwin(129, TELEPHONE_HERTZ, pass_zero=False, fs=SAMPLE_RATE)
    return to_device(torch.from_numpy(taps).float()[None, None], device)
