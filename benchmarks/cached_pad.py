"""Whisper's errors with the cached pad and with the whole pad, both in fp32, and in the default int8."""

import argparse
import json
from pathlib import Path

import numpy as np
from common import labelled_clips, mixed

import kospeech
from kospeech.audio.io.reading import AudioSettings, stream_audio
from kospeech.console import format_table
from kospeech.scoring import score

SIDES = {"whole pad": ["model.pad_to_30s=true"], "cached": ["decode.precision=fp32"], "cached, int8": []}
SNR, NOISY_EVERY = 5, 3


def in_noise(clips: dict, folder: Path) -> dict:
    noises = [np.concatenate(list(stream_audio(path, AudioSettings()))) for path in sorted(folder.iterdir())]
    return {
        name: (mixed(samples, samples.var(), noises[n % len(noises)], SNR, n), text)
        for n, (name, (samples, text)) in enumerate(list(clips.items())[::NOISY_EVERY])
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--noise", type=Path, help="a folder of noises, for a third of the first corpus")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth clip")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--texts", type=Path, help="a folder that keeps the texts, so that a run can go on")
    args = parser.parse_args()
    sets = {"/".join(one.parts[-2:]): labelled_clips(one, args.every) for one in args.corpora}
    if args.noise:
        sets[f"noise at {SNR} dB"] = in_noise(next(iter(sets.values())), args.noise)
    rows = []
    for side in args.sides:
        backend, scores = None, []
        for name, clips in sets.items():
            kept = args.texts and args.texts / f"{args.model} {side} {name} {args.every}.json".replace(
                "/", "-"
            )
            if kept and kept.exists():
                texts = json.loads(kept.read_bytes())
            else:
                backend = backend or kospeech.load(args.model, *SIDES[side], device="cpu").backend
                segments = backend.decode_untimed([samples for samples, _ in clips.values()])
                texts = {clip: segment.text for clip, segment in zip(clips, segments, strict=True)}
                if kept:
                    kept.write_text(json.dumps(texts))
            scores.append(score({clip: text for clip, (_, text) in clips.items()}, texts))
        rows.append((side, *(f"{one.cer:.2f}" for one in scores), f"{sum(one.errors for one in scores):,}"))
    print(format_table((args.model, *(f"{name} ({len(sets[name])})" for name in sets), "Errors"), rows))


if __name__ == "__main__":
    main()
