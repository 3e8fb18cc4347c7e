"""How much of a loose script `align` keeps, and how many of its clips hold exactly their text.

Each speaker's clips are joined with pauses of 0.1 to 0.6 s, over faint noise. The script lacks a tenth of the
lines, and has another tenth replaced by lines from the training split. A clip is exact if it has one good
line's text, all but 0.1 s of that line's speech, and at most 0.1 s of any other's.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from common import print_hardware, run_json
from word_times import RATE, speech_edges

from kospeech.data.store import Store
from kospeech.files.outputs import json_records

SLACK = 0.1


def write_talks(store: Store, split: str, folder: Path, seed: int) -> dict[str, list[tuple]]:
    """For each recording, the line, the text and the speech's edges of each clip. A bad one has no line."""
    rng, talks, others = np.random.default_rng(0), {}, store.rows("train")
    faults = np.random.default_rng(seed).permutation(len(rows := store.rows(split))) % 10
    for speaker in dict.fromkeys(store.entry(row).speaker for row in rows):
        name, clips, lines, now = f"talk{len(talks)}", [], ["제1부 여는 말"], 0.0
        talks[name] = []
        for row, fault in (
            (r, f) for r, f in zip(rows, faults, strict=True) if store.entry(r).speaker == speaker
        ):
            text, clip = store.entry(row).raw_text, store.read_audio(row)
            if fault:
                said = store.entry(others[(row * 7919 + seed) % len(others)]).raw_text if fault == 1 else text
                lines.append(("연사: " if len(lines) % 5 == 1 else "") + said)
            talks[name].append((len(lines) if fault > 1 else None, text, *(now + speech_edges(clip))))
            clips.append(np.pad(clip, (0, int(rng.uniform(0.1, 0.6) * RATE))))
            now += len(clips[-1]) / RATE
        samples = np.concatenate(clips)
        soundfile.write(
            folder / f"{name}.flac", (samples + rng.normal(0, 1e-3, len(samples))).clip(-1, 1), RATE
        )
        (folder / f"{name}.txt").write_text("\n".join(lines), "utf-8")
    return talks


def is_exact(record: dict, talk: list[tuple]) -> bool:
    first, last = record["offset"], record["offset"] + record["duration"]
    fits = [
        text.split() == record["text"].split() and first <= start + SLACK and last >= end - SLACK
        if line == record["line"]
        else min(end, last) - max(start, first) <= SLACK
        for line, text, start, end in talk
    ]
    return all(fits) and any(line == record["line"] for line, *_ in talk)


def describe(records: list[dict], talks: dict[str, list[tuple]]) -> str:
    exact = [one for one in records if is_exact(one, talks[Path(one["audio_filepath"]).stem])]
    good = sum(len(text) for talk in talks.values() for line, text, *_ in talk if line)
    kept = sum(len(one["text"]) for one in exact) / good
    return (
        f"{kept:.1%} of the good text is in exact clips, and {len(exact)} of {len(records)} clips are exact"
    )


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
        run_json("align", "--checkpoint", args.checkpoint, scratch, "--out", out)
        print(describe(list(json_records(out)), talks))


if __name__ == "__main__":
    main()
