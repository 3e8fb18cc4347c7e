"""Noises and impulse responses, from a user's folders or synthetic, kept on the device that mixes them in."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor

from kospeech.audio.features import HOP_SAMPLES
from kospeech.audio.io.conversion import SAMPLE_RATE, join
from kospeech.audio.io.formats import AUDIO_SUFFIXES
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.recordings import open_recording
from kospeech.audio.io.settings import AudioSettings
from kospeech.audio.io.timeline import Timeline
from kospeech.config import resolve_path
from kospeech.console import name_a_few, say, warn
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.tree import SourceFile, expand_archives, walk
from kospeech.hardware import to_device

RESPONSE_SAMPLES = SAMPLE_RATE
MOST_ROOMS = 2000
LONGEST_RESPONSE_SECONDS = 30
SHORTEST_EXCERPT_SECONDS = 20

COLOURED, BABBLES, ROOMS = 48, 16, 64
NOISE_SAMPLES = 8 * SAMPLE_RATE
TALKERS = 4, 8
REVERBERATION_SECONDS = 0.15, 0.9
"""The time in which an echo falls by 60 dB."""
DIRECT_TO_ECHO_DB = -8, 10


class Sounds:
    """Recordings end to end, in hops of 10 ms. Each is scaled to a power of 1."""

    def __init__(self, recordings: Iterable[np.ndarray]) -> None:
        hops = [_whole_hops(one / np.sqrt(np.square(one, dtype=np.float64).mean())) for one in recordings]
        self._lengths = np.array([len(one) for one in hops])
        self._starts = self._lengths.cumsum() - self._lengths
        self._hops = {torch.device("cpu"): torch.from_numpy(np.concatenate(hops))}

    def __len__(self) -> int:
        return len(self._lengths)

    def stretches(self, which: np.ndarray, where: np.ndarray, hops: int, device: torch.device) -> Tensor:
        """[rows, hops, samples], by two draws from 0 to 1 for each row. A recording that ends repeats."""
        if device not in self._hops:
            self._hops[device] = to_device(self._hops[torch.device("cpu")], device)
        chosen = (which * len(self)).astype(int)
        spans = np.stack([self._starts[chosen], self._lengths[chosen], where * self._lengths[chosen]])
        starts, lengths, offsets = to_device(torch.from_numpy(spans[..., None]).long(), device)
        return self._hops[device][starts + (offsets + torch.arange(hops, device=device)) % lengths].float()

    def whole(self, which: np.ndarray, device: torch.device) -> Tensor:
        """[rows, samples], of recordings that all have one length."""
        return self.stretches(which, np.zeros(len(which)), int(self._lengths[0]), device).flatten(1)


def _whole_hops(samples: np.ndarray) -> np.ndarray:
    return np.resize(samples, (max(1, len(samples) // HOP_SAMPLES), HOP_SAMPLES)).astype(np.float16)


def read_noises(folders: Sequence[str], key: str, max_minutes: float) -> Sounds:
    """If the folders hold more than `max_minutes`, that much is taken from the starts of the files."""
    files = _audio_files(folders, key)
    room, unread, cut = int(max_minutes * 60 * SAMPLE_RATE), len(files), 0

    def read(file: SourceFile) -> np.ndarray:
        nonlocal room, unread, cut
        most, unread = max(room // unread, SHORTEST_EXCERPT_SECONDS * SAMPLE_RATE), unread - 1
        samples = _read_start(file, most, None)
        room, cut = room - min(len(samples), most), cut + (len(samples) > most)
        return samples[:most]

    noises = Sounds(_usable(takewhile(lambda _: room > 0, reversed(files)), read, key))
    if unread or cut:
        say(
            f"{key}: at most {max_minutes:g} minutes of noise are used. Of {len(files):,} files, {cut:,} are "
            f"cut short and {unread:,} are left out."
        )
    return noises


def read_rooms(folders: Sequence[str], key: str) -> Sounds:
    files = _audio_files(folders, key)
    if len(files) > MOST_ROOMS:
        say(f"{key}: {MOST_ROOMS:,} of the {len(files):,} impulse responses are used, chosen at random.")
    return Sounds(_usable(files[:MOST_ROOMS], _read_response, key))


def _read_response(file: SourceFile) -> np.ndarray:
    """From its direct sound on, so that speech keeps its timing. Two microphones mixed would be no room."""
    samples = _read_start(file, LONGEST_RESPONSE_SECONDS * SAMPLE_RATE, channel=0)
    loudness, energy = np.abs(samples), np.square(samples, dtype=np.float64)
    direct = max(0, int(np.argmax(loudness >= loudness.max() / 2)) - 16)
    if energy[direct : direct + RESPONSE_SAMPLES].sum() < energy.sum() / 2:
        raise UnusableUtterance("not an impulse response", "its sound does not die away")
    return np.pad(samples, (0, RESPONSE_SAMPLES))[direct : direct + RESPONSE_SAMPLES]


def _audio_files(folders: Sequence[str], key: str) -> list[SourceFile]:
    """In a shuffled order that depends only on their names within the folders."""
    found: list[SourceFile] = []
    for folder in map(resolve_path, folders):
        if not folder.exists():
            raise KospeechError(f"{key}: there is no folder {folder}. Check the path.")
        every = walk(folder, folder.name) if folder.is_dir() else [SourceFile(folder.name, str(folder))]
        if not (files := [file for file in expand_archives(every) if file.suffix in AUDIO_SUFFIXES]):
            raise KospeechError(f"{key}: {folder} holds no audio files. Check the path.")
        found += files
    return [found[place] for place in np.random.default_rng(0).permutation(len(found))]


def _read_start(file: SourceFile, samples: int, channel: int | None) -> np.ndarray:
    """All of the file, or a little more than so many `samples` of it."""
    blocks, count = [], 0
    with open_recording(AudioLocator(file.file, file.member), AudioSettings()) as recording:
        for block in Timeline().blocks(recording.parts, channel):
            blocks.append(block)
            if (count := count + len(block)) > samples:
                break
    found = join(blocks)
    if not (np.isfinite(found).all() and found[:samples].any()):
        raise UnusableUtterance("silent or broken audio")
    return found


def _usable(
    files: Iterable[SourceFile], read: Callable[[SourceFile], np.ndarray], key: str
) -> Iterator[np.ndarray]:
    problems, used = [], 0
    for file in files:
        try:
            yield read(file)
            used += 1
        except UnusableUtterance as problem:
            problems.append(f"{file} ({problem})")
    if not used:
        raise KospeechError(f"{key}: no file can be used: {name_a_few(problems)}.")
    if problems:
        warn(f"{key}: skipping {len(problems):,} files: {name_a_few(problems)}.")


def synthetic_noises(read_clip: Callable[[int], np.ndarray], clips: int, seed: int) -> Sounds:
    """Coloured noises, and babble made of some of so many `clips`."""
    rng = np.random.default_rng([seed, 0])
    noises = [_coloured(rng) for _ in range(COLOURED)]
    noises += [_babble(read_clip, clips, rng) for _ in range(BABBLES if clips > TALKERS[1] else 0)]
    return Sounds(filter(np.any, noises))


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


def _babble(read_clip: Callable[[int], np.ndarray], clips: int, rng: np.random.Generator) -> np.ndarray:
    babble, talkers = np.zeros(NOISE_SAMPLES), rng.choice(clips, rng.integers(*TALKERS), replace=False)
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
