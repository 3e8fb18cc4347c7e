"""How much of a loose script `align` keeps, and how many of its clips hold exactly their text.

Each speaker's clips are joined with pauses of 0.1 to 0.6 s, over faint noise. The script lacks a tenth of the
lines, has another tenth replaced by lines from the training split, and has a word deleted from a third tenth.
A clip is exact if it has one good line's text, all but 0.1 s of that line's speech, and at most 0.1 s of any
other's. Last, `align` gets the true text on one line, with no punctuation.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from common import print_hardware, run_json
from word_times import RATE, speech_edges

from kospeech.data.store.speech import Store
from kospeech.files.outputs import json_records

SLACK = 0.1
ABSENT, REPLACED, SHORTENED = range(3)


class Said(NamedTuple):
    line: int | None
    fault: int
    text: str
    start: float
    end: float


def write_talks(store: Store, split: str, folder: Path, seed: int) -> dict[str, list[Said]]:
    """For each recording, what each of its clips says, and where its speech is."""
    rng, draw, talks, others = np.random.default_rng(0), np.random.default_rng(seed), {}, store.rows("train")
    faults = draw.permutation(len(rows := store.rows(split))) % 10
    for speaker in dict.fromkeys(store.entry(row).speaker for row in rows):
        name, clips, lines, now = f"talk{len(talks)}", [], ["제1부 여는 말"], 0.0
        talks[name] = []
        for row, fault in (
            (r, f) for r, f in zip(rows, faults, strict=True) if store.entry(r).speaker == speaker
        ):
            text, clip = store.entry(row).raw_text, store.read_audio(row)
            words = (store.entry(draw.choice(others)).raw_text if fault == REPLACED else text).split()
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
            write_talks(Store(args.store), args.split, Path(scratch), args.seed),
            Path(scratch, "clips.jsonl"),
        )
        command = "align", "--checkpoint", args.checkpoint, scratch, "--out", out
        run_json(*command)
        print(*describe(list(json_records(out)), talks), sep="\n")
        for name, talk in talks.items():
            Path(scratch, f"{name}.txt").write_text(" ".join(one.text for one in talk), "utf-8")
        found = run_json(*command)
        print(
            f"On one line, {found['clips']} clips hold {found['kept'] / found['characters']:.1%} of the text"
        )


if __name__ == "__main__":
    main()
