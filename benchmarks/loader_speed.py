"""Seconds of audio that the loader delivers for each second of CPU time, from stored features.

It does all that it does for a GPU: it reads and checks the rows, pads them, draws their augmentation, and
packs them into one buffer. Without a GPU that buffer is ordinary memory, and it is not sent on.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from common import conversation_lengths, in_scratch, print_hardware, spread, write_batches

from kospeech.console import console
from kospeech.data import Loader, plan_epoch
from kospeech.data.batches.uploading import Packer
from kospeech.hardware import pick_device, tune_process
from kospeech.tasks import SpeechTask
from kospeech.training import load_recipe


class PackedOnly:
    def __init__(self, dataset: object) -> None:
        self.dataset, self.pack = dataset, Packer(pinned=False)

    def fetch(self, rows: np.ndarray, epoch: int) -> object:
        self.pack(batch := self.dataset.fetch(rows, epoch))
        return batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default="conformer_ksponspeech")
    parser.add_argument("--batches", type=int, default=20, help="of an epoch of 620,000 clips")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    device, console.quiet = pick_device(), True
    print_hardware(device.type)
    tune_process(device)
    with tempfile.TemporaryDirectory() as scratch:
        recipe = load_recipe(args.config, [*in_scratch(scratch), *args.overrides])
        batching = recipe.batching.model_copy(update={"max_seconds": recipe.train.update_seconds or 200.0})
        lengths = conversation_lengths(620_000)
        plan = plan_epoch(lengths, batching, 1, 0)[: args.batches]
        plan = write_batches(Path(scratch, "corpus"), lengths, plan)
        dataset = SpeechTask.set_up(recipe, 1).train_set
        seconds = dataset.rows.source_lengths.sum() / 100
        loader = Loader(dataset if torch.cuda.is_available() else PackedOnly(dataset), recipe.loader, device)
        by_cpu, by_clock = [], []
        for epoch in range(args.rounds):
            began, cpu_began = time.perf_counter(), time.process_time()
            for _ in loader.load(plan * 3, epoch):
                pass
            by_cpu.append(3 * seconds / (time.process_time() - cpu_began))
            by_clock.append(3 * seconds / (time.perf_counter() - began))
    print(f"{len(dataset):,} clips of {seconds / len(dataset):.1f} s, {recipe.loader.workers} workers")
    print(f"{spread(by_cpu, 0)} s of audio a CPU-second, and {spread(by_clock, 0)} a second")


if __name__ == "__main__":
    main()
