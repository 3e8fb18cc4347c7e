"""How near a model puts first and last words to the edges of the speech, in clips joined with known gaps.

A clip's speech runs from its first to its last 20 ms that are no more than 15 dB below its loudness.
"""

import argparse

import numpy as np
from common import print_hardware

import kospeech
from kospeech.inference import SavedModel
from kospeech.training.restoring import restore

RATE, FRAME, TOLERANCE = 16_000, 320, 0.3


def speech_edges(clip: np.ndarray) -> np.ndarray:
    power = clip[: len(clip) // FRAME * FRAME].reshape(-1, FRAME).var(1)
    loud = np.flatnonzero(power > power.mean() * 10**-1.5)
    return np.array([loud[0], loud[-1] + 1]) * FRAME / RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--split", default="test")
    args = parser.parse_intermixed_args()
    print_hardware()
    store, rng = restore(SavedModel.open(args.checkpoint)).task.store, np.random.default_rng(0)
    clips = [
        np.pad(store.read_audio(row), (0, int(rng.uniform(0.3, 1.5) * RATE)))
        for row in store.rows(args.split)
    ]
    starts = np.cumsum([0, *map(len, clips)]) / RATE
    edges = np.array(
        [start + speech_edges(np.trim_zeros(clip, "b")) for start, clip in zip(starts, clips, strict=False)]
    )
    recording = np.concatenate(clips)
    recording += rng.normal(0, 1e-3, len(recording)).astype(np.float32)  # No real pause is digital silence.
    segments = kospeech.load(args.checkpoint, *args.overrides).recognize(recording).segments
    times = np.array([(word.start, word.end) for segment in segments for word in segment.words])
    owners = ((edges[1:, 0] + edges[:-1, 1]) / 2).searchsorted(times.mean(1))
    found = [times[owners == clip] for clip in range(len(clips))]
    misses = np.abs(
        np.array([(own[0, 0], own[-1, 1]) if len(own) else (np.inf, np.inf) for own in found]) - edges
    )
    for name, miss in zip(("First words", "Last words"), misses.T, strict=True):
        print(
            f"{name}: {np.mean(miss <= TOLERANCE):.1%} within {TOLERANCE} s, median {np.median(miss):.2f} s"
        )


if __name__ == "__main__":
    main()
