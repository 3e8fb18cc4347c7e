"""Fine-tuning Whisper here, beside the usual `transformers` recipe, on one corpus and in one precision.

Theirs is `Seq2SeqTrainer` on random batches of 16, with features computed beforehand and fused AdamW.
The two take turns.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import torch
from common import print_hardware, spread

from kospeech.cli.arguments import print_table
from kospeech.data import Loader, plan_epoch
from kospeech.hardware import pick_device, pick_precision, tune_process, wait_for
from kospeech.tasks import SpeechTask
from kospeech.training import load_recipe
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.updating import Updater
from kospeech.whisper.library import import_transformers, pretrained_folder

THEIR_BATCH = 16


def speeds_in_turn(
    task: SpeechTask, rounds: int, device: torch.device, precision: str, scratch: str
) -> dict[str, list[float]]:
    """Their round is one update, credited with the corpus's mean length. The first round warms up."""
    transformers, folder = import_transformers(), pretrained_folder(task.settings.model.pretrained)
    processor = transformers.WhisperProcessor.from_pretrained(folder, language="ko", task="transcribe")
    store, rows = task.store, task.store.rows("train")
    examples = [
        {
            "input_features": processor(store.read_audio(row), sampling_rate=16_000).input_features[0],
            "labels": torch.tensor(processor.tokenizer(store.entry(row).text).input_ids[1:]),
        }
        for row in np.random.default_rng(0).choice(rows, THEIR_BATCH * (rounds + 1))
    ]

    def collate(chosen: list[dict]) -> dict:
        features = torch.from_numpy(np.stack([one["input_features"] for one in chosen]))
        labels = torch.nn.utils.rnn.pad_sequence([one["labels"] for one in chosen], True, -100)
        return {"input_features": features, "labels": labels}

    seconds = THEIR_BATCH * store.samples[rows].mean() / 16_000
    our_rounds = our_speeds(task, device, precision)
    speeds: dict[str, list[float]] = {"transformers": [], "kospeech": []}

    class Clock(transformers.TrainerCallback):
        def on_step_begin(self, *_: object, **__: object) -> None:
            self.began = time.perf_counter()

        def on_step_end(self, *_: object, **__: object) -> None:
            wait_for(device)
            speeds["transformers"].append(seconds / (time.perf_counter() - self.began))
            speeds["kospeech"].append(next(our_rounds))

    settings = transformers.Seq2SeqTrainingArguments(
        scratch,
        per_device_train_batch_size=THEIR_BATCH,
        num_train_epochs=1,
        learning_rate=1e-5,
        optim="adamw_torch_fused",
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        use_cpu=device.type == "cpu",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    transformers.Seq2SeqTrainer(model, settings, collate, examples, callbacks=[Clock()]).train()
    return {name: side[1:] for name, side in speeds.items()}


def our_speeds(task: SpeechTask, device: torch.device, precision: str) -> Iterator[float]:
    """A round is eight updates, with their loading."""
    recipe, model, lengths = task.settings, task.build_model(), task.train_set.lengths(0)
    task.initialize(model)
    updater = Updater(task, model.to(device), recipe, device, precision, Ranks())
    plan = plan_epoch(lengths, recipe.batching, 1, 0)
    loader = Loader(task.train_set, recipe.loader, device)
    endless = cycle(plan)
    while True:
        began, batches = time.perf_counter(), list(islice(endless, 8))
        for batch in loader.load(batches):
            updater.update([batch], [0], rate=1e-5)
        wait_for(device)
        yield lengths.source[np.concatenate(batches)].sum() / 100 / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as train.precision=fp32")
    parser.add_argument("--device", default="cpu", help="or cuda")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_intermixed_args()
    print_hardware(args.device)
    tune_process(pick_device(args.device))  # For both sides.
    with tempfile.TemporaryDirectory() as scratch:
        places = f"data.corpus={args.corpus}", f"data.cache_dir={scratch}"
        recipe = load_recipe("whisper", [*places, *args.overrides])
        task, device = SpeechTask.set_up(recipe, 1), pick_device(args.device)
        precision = pick_precision(recipe.train.precision, device)
        sides = speeds_in_turn(task, args.rounds, device, precision, scratch)
    theirs = statistics.median(sides["transformers"])
    rows = [
        (name, spread(speeds), f"{statistics.median(speeds) / theirs:.1f}×") for name, speeds in sides.items()
    ]
    print_table((f"{recipe.model.pretrained} in {precision}", "s of audio/s", "Ratio"), rows)


if __name__ == "__main__":
    main()
