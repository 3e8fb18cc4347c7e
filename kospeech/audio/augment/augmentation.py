"""SpecAugment and speed perturbation. The loader draws them a row at a time; the device applies them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from kospeech.audio.augment.conditions import NoiseSettings, SoundSettings, Surroundings
from kospeech.audio.augment.sounds import read_noises, read_rooms, synthetic_noises, synthetic_rooms
from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.config import Settings, Share
from kospeech.hardware import to_device


class JoinSettings(Settings):
    share: Share = 0.0
    """The share of the audio that is joined. A clip is joined to its neighbours of the same speaker, once for
    the whole run, so this cannot change on a resume."""
    max_seconds: float = Field(24.0, gt=0)
    """The longest that a joined clip may be."""
    timed: Share = 0.3
    """The share of the clips that are learnt with timestamps, by a model whose tokens have them."""


class AugmentSettings(Settings):
    band_masks: int = Field(2, ge=0)
    """How many ranges of frequency bands SpecAugment hides in each clip."""
    max_mask_bands: int = Field(15, ge=0)
    """The most bands that one frequency mask hides."""
    time_masks_per_second: float = Field(0.5, ge=0)
    """How many stretches of time are hidden for each second, so a longer clip gets more."""
    max_mask_seconds: float = Field(0.25, ge=0)
    """The longest stretch that one time mask hides."""
    max_mask_share: Share = 0.2
    """No time mask hides more than this share of its clip."""
    speed: float = Field(0.0, ge=0, le=0.5)
    """A value of 0.1 plays each clip at 0.9 to 1.1 times its speed, and shifts its pitch with it."""
    warp: float = Field(0.0, ge=0, le=0.5)
    """A further shift of the spectrum alone, as if by another speaker. It helps a corpus with few
    speakers."""
    noise: NoiseSettings = NoiseSettings()
    """Noise is added to the samples. With no folder, it is coloured noise and babble from other clips."""
    rooms: SoundSettings = SoundSettings()
    """The samples get the echo of a room, from impulse responses."""
    telephone: Share = 0.0
    """The share of the clips that pass through a telephone's band and μ-law in an epoch."""
    join: JoinSettings = JoinSettings()
    """Short clips are joined into long ones, for a model that is to transcribe long recordings."""

    @property
    def needs_samples(self) -> bool:
        return bool(self.noise.chance or self.rooms.chance or self.telephone)

    def changing_the_sound(self) -> list[str]:
        """The keys of the augmentations in use that are more than masks."""
        amounts = {"speed": self.speed, "warp": self.warp, "telephone": self.telephone}
        amounts |= {"noise": self.noise.chance, "rooms": self.rooms.chance, "join": self.join.share}
        return [f"augment.{name}" for name, amount in amounts.items() if amount]

    def surroundings(self, read_clip: Callable[[int], np.ndarray], clips: int, seed: int) -> Surroundings:
        """Read or make the sounds. Babble is made of some of so many `clips`."""
        noise, noises, rooms = self.noise, None, None
        if noise.chance and noise.folders:
            noises = read_noises(noise.folders, "augment.noise", noise.max_minutes)
        elif noise.chance:
            noises = synthetic_noises(read_clip, clips, seed)
        if self.rooms.chance:
            folders = self.rooms.folders
            rooms = read_rooms(folders, "augment.rooms") if folders else synthetic_rooms(seed)
        return Surroundings(rooms, self.rooms.chance, noises, noise.chance, noise.snr, self.telephone)


@dataclass(frozen=True)
class Augmentation:
    """What to do to each clip of a batch."""

    lengths: Tensor
    """[batch]: frames after the change of speed."""
    bands: Tensor | None
    """[batch, bands]: where in the old spectrum each band is read. None when speeds and pitches stay."""
    hidden_frames: Tensor
    """[batch, frames after the change of speed]"""
    hidden_bands: Tensor
    """[batch, bands]"""

    @classmethod
    def draw(
        cls,
        settings: AugmentSettings,
        front_end: FrontEnd,
        lengths: np.ndarray,
        speeds: np.ndarray,
        generators: list[np.random.Generator | None],
    ) -> Self:
        """Draw for clips of `lengths` frames at their `speeds`. One with no generator is left alone."""
        most = settings.time_masks_per_second * lengths / FRAMES_PER_SECOND
        # Each clip draws its number of time masks, a width and a start for every mask, and then its warp.
        draws = np.zeros((len(lengths), 2 * (int(most.max()) + 1 + settings.band_masks) + 2))
        for of_clip, rng in zip(draws, generators, strict=True):
            if rng is not None:
                rng.random(out=of_clip)
        drawn = np.array([rng is not None for rng in generators])
        masks = (most + draws[:, 0]).astype(int)
        widest = np.minimum(settings.max_mask_seconds * FRAMES_PER_SECOND, settings.max_mask_share * lengths)
        hidden_frames = _hide(lengths, masks * drawn, widest.astype(int), draws[:, 1:-1])
        rest = np.take_along_axis(draws, 1 + 2 * masks[:, None] + np.arange(2 * settings.band_masks + 1), 1)
        sizes = np.full(len(lengths), front_end.size)
        hidden_bands = _hide(sizes, settings.band_masks * drawn, settings.max_mask_bands, rest[:, :-1])
        pitches = speeds * (1 + drawn * (2 * settings.warp * rest[:, -1] - settings.warp))
        bands = None
        if settings.speed or settings.warp:
            hertz = front_end.band_hertz
            places = np.interp(hertz / pitches[:, None], hertz, np.arange(len(hertz)))
            bands = torch.from_numpy(places.astype(np.float32))
        return cls(torch.from_numpy(lengths), bands, *map(torch.from_numpy, (hidden_frames, hidden_bands)))

    def take(self, rows: list[int]) -> Self:
        lengths, bands = self.lengths[rows], None if self.bands is None else self.bands[rows]
        frames = self.hidden_frames[rows, : int(lengths.max())]
        return type(self)(lengths, bands, frames, self.hidden_bands[rows])

    def moved(self, move: Callable[[Tensor], Tensor]) -> Self:
        bands = None if self.bands is None else move(self.bands)
        return type(self)(self.lengths, bands, move(self.hidden_frames), move(self.hidden_bands))

    def resample(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Stretch [batch, frames, bands] in time and frequency, as resampling the waveform would."""
        if self.bands is None:
            return features
        device = features.device
        paces = (lengths - 1) / (self.lengths - 1).clamp(min=1)
        last, pace = to_device(torch.stack([lengths - 1, paces])[..., None], device)
        times = (torch.arange(self.hidden_frames.size(1), device=device) * pace).minimum(last)
        clips = torch.arange(len(features), device=device)[:, None]
        before, after = features[clips, times.long()], features[clips, times.ceil().long()]
        stretched = before.lerp(after, times.frac()[..., None])
        old_bands = torch.arange(features.size(2), device=device)[:, None]
        distances = (to_device(self.bands, device)[:, None] - old_bands).abs()
        return stretched @ (1 - distances).relu()

    def mask(self, features: Tensor) -> Tensor:
        """Zero the hidden parts of normalised features."""
        frames, bands = (to_device(mask, features.device) for mask in (self.hidden_frames, self.hidden_bands))
        return features * (~frames[:, :, None]).to(features.dtype) * (~bands[:, None, :]).to(features.dtype)


def _hide(sizes: np.ndarray, masks: np.ndarray, widest: np.ndarray | int, draws: np.ndarray) -> np.ndarray:
    """[batch, largest size]: so many `masks` in each row, whose widths and starts alternate in `draws`."""
    widths = (draws[:, 0::2] * (np.minimum(widest, sizes)[:, None] + 1)).astype(int)
    starts = (draws[:, 1::2] * (sizes[:, None] - widths + 1)).astype(int)
    used = np.arange(widths.shape[1]) < masks[:, None]
    rows, mask, offsets = np.nonzero(np.arange(widths.max(initial=0)) < (widths * used)[..., None])
    hidden = np.zeros((len(sizes), sizes.max()), bool)
    hidden[rows, starts[rows, mask] + offsets] = True
    return hidden
