"""Noises and rooms for a user who has no recordings of any."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from kospeech.audio.augment.sounds import RESPONSE_SAMPLES, Sounds
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.errors import UnusableUtterance

COLOURED, BABBLES, ROOMS = 48, 16, 64
NOISE_SAMPLES = 8 * SAMPLE_RATE
TALKERS = 4, 8
REVERBERATION_SECONDS = 0.15, 0.9
"""The time in which an echo falls by 60 dB."""
DIRECT_TO_ECHO_DB = -8, 10


def synthetic_noises(read_clip: Callable[[int], np.ndarray], clips: int, seed: int) -> Sounds:
    """Coloured noises, and babble made of some of so many `clips`."""

    def noises() -> Iterator[np.ndarray]:
        rng = np.random.default_rng([seed, 0])
        yield from (_coloured(rng) for _ in range(COLOURED))
        for _ in range(BABBLES if clips > TALKERS[1] else 0):
            talkers = rng.choice(clips, rng.integers(*TALKERS), replace=False)
            if (babble := _babble(read_clip, talkers, rng)).any():
                yield babble

    return Sounds(noises())


def synthetic_rooms(seed: int) -> Sounds:
    rng = np.random.default_rng([seed, 1])
    return Sounds(_room(rng) for _ in range(ROOMS))


def _coloured(rng: np.random.Generator) -> np.ndarray:
    """From brown to blue, with a few resonances, and a loudness that wavers."""
    octaves = np.log2(np.fft.rfftfreq(NOISE_SAMPLES, 1 / SAMPLE_RATE).clip(min=60) / 60)
    decibels = rng.uniform(-6, 3) * octaves + _curve(rng, octaves / octaves[-1], 10, rng.uniform(0, 8))
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(NOISE_SAMPLES)) * 10 ** (decibels / 20))
    return noise * 10 ** (_curve(rng, np.linspace(0, 1, NOISE_SAMPLES), 40, rng.uniform(0, 5)) / 20)


def _curve(rng: np.random.Generator, places: np.ndarray, knots: int, spread: float) -> np.ndarray:
    return np.interp(places, np.linspace(0, 1, knots), rng.normal(0, spread, knots))


def _babble(
    read_clip: Callable[[int], np.ndarray], talkers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    babble = np.zeros(NOISE_SAMPLES)
    for talker, shift in zip(talkers.tolist(), rng.integers(NOISE_SAMPLES, size=len(talkers)), strict=True):
        with suppress(UnusableUtterance):  # The loader names a clip that has gone bad when it comes to it.
            clip = read_clip(talker).astype(np.float64)
            babble += np.roll(np.resize(clip / max(clip.std(), 1e-9), NOISE_SAMPLES), shift)
    return babble


def _room(rng: np.random.Generator) -> np.ndarray:
    """A direct sound, and then noise that dies away, sooner in the treble."""
    times = np.arange(RESPONSE_SAMPLES) / SAMPLE_RATE
    seconds, hertz = rng.uniform(*REVERBERATION_SECONDS), np.fft.rfftfreq(RESPONSE_SAMPLES, 1 / SAMPLE_RATE)
    spectrum = np.fft.rfft(rng.standard_normal(RESPONSE_SAMPLES))
    bass = spectrum / (1 + (hertz / rng.uniform(1000, 4000)) ** 2)
    echo = np.fft.irfft(bass) * 10 ** (-3 * times / seconds)
    echo += np.fft.irfft(spectrum - bass) * 10 ** (-3 * times / (seconds * rng.uniform(0.5, 1)))
    echo *= times > rng.uniform(0.002, 0.015)
    echo[0] = np.linalg.norm(echo) * 10 ** (rng.uniform(*DIRECT_TO_ECHO_DB) / 20)
    return echo
