"""Time and memory up to the first update, with a store of any size.

Its index is real. Its feature shards and its manifest are sparse files, which take no disk space.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from zlib import crc32

import numpy as np
from common import command, conversation_lengths, print_hardware, read_metrics

from kospeech.audio.features import build_front_end
from kospeech.audio.io.locator import AudioLocator
from kospeech.corpora import READER_REVISION
from kospeech.data.prepare.arrays import ensure_labels, features_folder, write_labels
from kospeech.data.prepare.reuse import NO_STAMP
from kospeech.data.store.base import REJECTED
from kospeech.data.store.ragged import RaggedArray, shard_path, write_arrays
from kospeech.data.store.speech import INDEX, MANIFEST, Origin, Store, StoredUtterance, write_store
from kospeech.text.notation import NotationSettings
from kospeech.training import load_recipe

SHARD = 2048


def write(folder: Path, rows: int, config: str, settings: list[str]) -> None:
    recipe = load_recipe(config, settings)
    rng = np.random.default_rng(0)
    lengths = conversation_lengths(rows)
    samples = 160 * lengths.source
    front_end = build_front_end(recipe.features)
    frames = front_end.count_frames(samples)
    features, shards = features_folder(folder, front_end), np.arange(rows) // SHARD
    zero_sums = {count: crc32(bytes(count * front_end.size * 2)) for count in set(frames.tolist())}
    sums = np.array([zero_sums[count] for count in frames.tolist()], np.uint32)
    RaggedArray.finish(features, shards, frames, np.zeros(front_end.size, np.float16), np.arange(rows), sums)
    for number, total in enumerate(np.bincount(shards, frames)):
        with shard_path(features, number).open("wb") as file:
            file.truncate(int(total) * front_end.size * 2)
    (folder / REJECTED).touch()
    origin = Origin("", [], {}, [], [], NotationSettings().plain(), {}, [], False, {}, READER_REVISION)
    text = "".join(map(chr, range(0xAC00, 0xAC00 + 2000)))
    write_store(
        folder,
        [StoredUtterance("a", "train", AudioLocator("/a"), 1, text, text, None, NO_STAMP)],
        origin,
        [NO_STAMP],
    )
    labels = ensure_labels(Store(folder), recipe.text)[1].folder

    # That store of one row now grows, without the minutes that writing every line would take.
    write_labels(labels, rng.integers(0, 2000, lengths.target.sum(), np.int16), lengths.target)
    numbers, ids = rng.integers(0, 2**62, rows), np.char.mod(b"KsponSpeech_%08d", np.arange(rows))
    index = {"samples": samples, "splits": np.zeros(rows, np.int32), "ids": ids.view(np.uint8)}
    index |= {"lines": np.arange(rows + 1), "id_offsets": ids.itemsize * np.arange(rows + 1)}
    write_arrays(folder / INDEX, index | {"checksums": sums, "digests": numbers, "stamps": numbers})
    os.truncate(folder / MANIFEST, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=620_000)
    parser.add_argument("--config", default="las.yaml")
    args = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        store, run = Path(scratch, "store"), Path(scratch, "run")
        settings = [f"data.corpus={store}", f"run.dir={run}", "train.log_every=1"]
        # In another process, because a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write, store, args.rows, args.config, settings).result()
        began = time.monotonic()
        process = subprocess.Popen(command("train", "--config", args.config, *settings))
        while not read_metrics(run):
            if process.poll() is not None:
                raise SystemExit("Training failed.")
            time.sleep(0.05)
        print(f"From the command to the end of the first update: {time.monotonic() - began:.1f} s")
        os.kill(process.pid, signal.SIGKILL)
        print(f"Peak memory: {os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
