"""How much of a loose script `align` keeps, and how many of its clips hold exactly their text.

Each speaker's clips are joined with pauses of 0.1 to 0.6 s, over faint noise. The script lacks a tenth of the
lines, has another tenth replaced by lines from the training split, and has a word deleted from a third tenth.
A clip is exact if it has one good line's text, all but 0.1 s of that line's speech, and at most 0.1 s of any
other's. Last, `align` gets the true text on one line, with no punctuation.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from common import RATE, print_hardware, read_split, run_json

SLACK, FRAME = 0.1, 320
ABSENT, REPLACED, SHORTENED = range(3)


class Said(NamedTuple):
    line: int | None
    fault: int
    text: str
    start: float
    end: float


def speech_edges(clip: np.ndarray) -> np.ndarray:
    """From the first to the last 20 ms that are no more than 15 dB below the loudness of the clip."""
    power = clip[: len(clip) // FRAME * FRAME].reshape(-1, FRAME).var(1)
    loud = np.flatnonzero(power > power.mean() * 10**-1.5)
    return np.array([loud[0], loud[-1] + 1]) * FRAME / RATE


def write_talks(store: Path, split: str, folder: Path, seed: int) -> dict[str, list[Said]]:
    """For each recording, what each of its clips says, and where its speech is."""
    rng, draw, talks = np.random.default_rng(0), np.random.default_rng(seed), {}
    spoken, others = read_split(store, split), [one.raw_text for one in read_split(store, "train")]
    faults = draw.permutation(len(spoken)) % 10
    for speaker in dict.fromkeys(one.speaker for one in spoken):
        name, clips, lines, now = f"talk{len(talks)}", [], ["제1부 여는 말"], 0.0
        talks[name] = []
        for one, fault in zip(spoken, faults, strict=True):
            if one.speaker != speaker:
                continue
            text, clip = one.raw_text, one.samples
            words = (str(draw.choice(others)) if fault == REPLACED else text).split()
            if fault == SHORTENED:
                del words[draw.integers(len(words))]
            if fault != ABSENT:
                lines.append(("연사: " if len(lines) % 5 == 1 else "") + " ".join(words))
            line = None if fault == ABSENT else len(lines)
            talks[name].append(Said(line, fault, text, *(now + speech_edges(clip))))
            clips.append(np.pad(clip, (0, int(rng.uniform(0.1, 0.6) * RATE))))
            now += len(clips[-1]) / RATE
        samples = np.concatenate(clips)
        soundfile.write(
            folder / f"{name}.flac", (samples + rng.normal(0, 1e-3, len(samples))).clip(-1, 1), RATE
        )
        (folder / f"{name}.txt").write_text("\n".join(lines), "utf-8")
    return talks


def is_exact(record: dict, talk: list[Said]) -> bool:
    first, last = record["offset"], record["offset"] + record["duration"]
    fits = [
        text.split() == record["text"].split() and first <= start + SLACK and last >= end - SLACK
        if line == record["line"]
        else min(end, last) - max(start, first) <= SLACK
        for line, _, text, start, end in talk
    ]
    return all(fits) and any(one.line == record["line"] for one in talk)


def describe(records: list[dict], talks: dict[str, list[Said]]) -> Iterator[str]:
    exact = [one for one in records if is_exact(one, talks[Path(one["audio_filepath"]).stem])]
    lines = {(name, one.line): one for name, talk in talks.items() for one in talk if one.line}
    kept = {(Path(one["audio_filepath"]).stem, one["line"]) for one in records}
    good = {place for place, one in lines.items() if one.fault > SHORTENED}
    shortened = {place for place, one in lines.items() if one.fault == SHORTENED}
    share = sum(len(one["text"]) for one in exact) / sum(len(lines[place].text) for place in good)
    yield f"{len(exact)} of {len(records)} clips are exact, and those hold {share:.1%} of the good text"
    yield f"Kept {len(good & kept)} of {len(good)} good lines"
    yield f"Kept {len(shortened & kept)} of {len(shortened)} lines that lack a word"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a prepared folder")
    parser.add_argument("--checkpoint", default="openai/whisper-base")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--seed", type=int, default=0, help="for the script's faults")
    args = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        talks, out = (
            write_talks(args.store, args.split, Path(scratch), args.seed),
            Path(scratch, "clips.jsonl"),
        )
        command = "align", "--checkpoint", args.checkpoint, scratch, "--out", out
        run_json(*command)
        records = [json.loads(line) for line in out.read_text("utf-8").splitlines()]
        print(*describe(records, talks), sep="\n")
        for name, talk in talks.items():
            Path(scratch, f"{name}.txt").write_text(" ".join(one.text for one in talk), "utf-8")
        found = run_json(*command)
        print(
            f"On one line, {found['clips']} clips hold {found['kept'] / found['characters']:.1%} of the text"
        )


if __name__ == "__main__":
    main()
