"""How much speech `transcribe` keeps in noise, what it makes of noise alone, and what finding it costs."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import psutil
from common import print_hardware
from scipy.ndimage import uniform_filter1d

from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, read_audio, stream_audio
from kospeech.audio.speech import cut_at_pauses
from kospeech.cli.arguments import print_table
from kospeech.corpora import CorpusSettings, read_corpus
from kospeech.errors import UnusableUtterance

SNRS = 20, 10, 5, 0
MAX_SECONDS = 30
LOUDNESS = 0.05
SPEECH_DB = 15


def read_clips(folder: Path) -> list[np.ndarray]:
    clips = []
    for utterance in read_corpus([folder], CorpusSettings()).utterances:
        try:
            clips.append(read_audio(utterance.audio, AudioSettings()))
        except UnusableUtterance as problem:
            print(f"Left out {utterance.id}: {problem}")
    return clips


def mixed(audio: np.ndarray, speech_power: float, noise: np.ndarray, snr: float, seed: int) -> np.ndarray:
    noise = np.resize(np.roll(noise, np.random.default_rng(seed).integers(len(noise))), len(audio))
    mix = audio + noise * np.sqrt(speech_power / noise.var() / 10 ** (snr / 10))
    return (mix / max(1, np.abs(mix).max())).astype(np.float32)


def joined(clips: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The clips at one loudness with pauses between them, and which samples are theirs."""
    rng, parts, is_clip = np.random.default_rng(0), [], []
    for clip in clips:
        pause = np.zeros(int(rng.uniform(0.5, 2) * SAMPLE_RATE), np.float32)
        parts += [pause, clip * LOUDNESS / clip.std()]
        is_clip += [np.zeros(len(pause), bool), np.ones(len(clip), bool)]
    return np.concatenate(parts), np.concatenate(is_clip)


def heard(audio: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(audio), bool)
    for start, samples in cut_at_pauses(np.array_split(audio, len(audio) // 500_000 + 1), MAX_SECONDS):
        kept[round(start * SAMPLE_RATE) :][: len(samples)] = True
    return kept


def speech_kept(clips: list[np.ndarray], noises: dict[str, np.ndarray]) -> None:
    audio, is_clip = joined(clips)
    # Clips hold pauses too. A moment counts as speech if, before the noise, it is near its clip's loudness.
    is_speech = uniform_filter1d(np.square(audio), SAMPLE_RATE // 50) > LOUDNESS**2 / 10 ** (SPEECH_DB / 10)
    rows = []
    for name, noise in noises.items():
        kept = [heard(mixed(audio, audio[is_clip].var(), noise, snr, snr)) for snr in SNRS]
        rows.append((name, *(f"{one[is_speech].mean():.1%} ({one[is_clip].mean():.1%})" for one in kept)))
    print_table(("Kept of speech (and of clips)", *(f"{snr} dB" for snr in SNRS)), rows)


def noise_alone(noises: dict[str, np.ndarray]) -> None:
    time_ = np.arange(60 * SAMPLE_RATE) / SAMPLE_RATE
    ringback = (np.sin(2 * np.pi * 440 * time_) + np.sin(2 * np.pi * 480 * time_)) * (time_ % 3 < 1)
    rows = []
    for name, sound in {"silence": 0 * time_, "ringback": ringback, **noises}.items():
        scaled = (sound * peak / max(np.abs(sound).max(), 1e-9) for peak in (0.01, 0.1, 0.5, 1))
        rows.append((name, *(f"{heard(one.astype(np.float32)).sum() / SAMPLE_RATE:.1f}" for one in scaled)))
    print_table(("Seconds taken for speech", "peak 0.01", "0.1", "0.5", "1"), rows)


def short_clips(clips: list[np.ndarray], noises: dict[str, np.ndarray]) -> None:
    """Each clip is in one of the noises, which take turns. Then that noise is heard with no clip in it."""
    rows = []
    for snr in SNRS:
        skipped = taken = 0
        for number, (clip, noise) in enumerate(zip(clips, itertools.cycle(noises.values()))):
            skipped += not heard(mixed(clip, clip.var(), noise, snr, number)).any()
            taken += heard(mixed(0 * clip, clip.var(), noise, snr, number)).any()
        rows.append((f"{snr} dB", str(skipped), str(taken)))
    print_table((f"Of {len(clips)} short clips", "Speech skipped", "Noise alone decoded"), rows)


def an_hour(clips: list[np.ndarray], noise: np.ndarray) -> None:
    audio, is_clip = joined(clips)
    audio, process = mixed(audio, audio[is_clip].var(), noise, 10, 0), psutil.Process()
    blocks = (
        np.take(audio, np.arange(10 * SAMPLE_RATE) + 10 * SAMPLE_RATE * n, mode="wrap") for n in range(360)
    )
    began, cpu = time.monotonic(), time.process_time()
    memory = [process.memory_info().rss / 1e6 for _ in cut_at_pauses(blocks, MAX_SECONDS)]
    first, last = max(memory[: len(memory) // 6]), max(memory[-len(memory) // 6 :])
    print(
        f"\nAn hour takes {time.monotonic() - began:.1f} s ({time.process_time() - cpu:.1f} s of CPU time)."
    )
    print(f"The process holds {first:,.0f} MB in the first ten minutes, and {last:,.0f} MB in the last.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a corpus of clips, such as a test split's folder")
    parser.add_argument("noise", type=Path, help="a folder of .ogg or .wav noises")
    args = parser.parse_args()
    print_hardware()
    clips = read_clips(args.speech)
    paths = sorted(path for path in args.noise.rglob("*") if path.suffix in (".ogg", ".wav"))
    noises = {path.stem: np.concatenate(list(stream_audio(path, AudioSettings()))) for path in paths}
    speech_kept(clips, noises)
    short_clips(clips, noises)
    noise_alone(noises)
    an_hour(clips, noises[paths[-1].stem])


if __name__ == "__main__":
    main()
