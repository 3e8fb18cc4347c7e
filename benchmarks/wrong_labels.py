"""How many swapped transcripts `check_labels` puts in the top tenth of its ranking."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import print_hardware, run_json

from kospeech.data.store.speech import Store
from kospeech.files.writing import write_json_lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a prepared folder of whole clips")
    parser.add_argument("--checkpoint", default="openai/whisper-base")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_hardware()
    store = Store(args.store)
    entries = [store.entry(row) for row in store.rows(args.split)]
    for seed in range(args.seeds):
        swapped, texts = (
            np.random.default_rng(seed).choice(len(entries), round(len(entries) / 20), False),
            np.arange(len(entries)),
        )
        texts[swapped] = np.roll(swapped, 1)
        with tempfile.TemporaryDirectory() as scratch:
            records = (
                {"audio_filepath": one.audio.file, "text": entries[text].raw_text}
                for one, text in zip(entries, texts, strict=True)
            )
            write_json_lines(manifest := Path(scratch, "clips.jsonl"), records)
            places = f"--data={manifest}", f"--out={scratch}/wrong.txt", f"data.cache_dir={scratch}/cache"
            found = run_json("check_labels", "--checkpoint", args.checkpoint, *places)
        wrong, ids = {entries[place].id for place in swapped}, [one["id"] for one in found["clips"]]
        print(
            f"Of {len(wrong)} swapped, {len(wrong & set(ids[: len(ids) // 10]))} are in the top tenth. The "
            f"list has {len(wrong & set(ids[: found['listed']]))} of them among its {found['listed']}."
        )


if __name__ == "__main__":
    main()
