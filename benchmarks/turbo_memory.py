"""The peak memory of an update of whisper_turbo.yaml, computed from the shapes of its tensors.

The real code runs on tensors that hold no values, and each is counted for as long as it lives. Activations
are counted in fp32 and attention is not fused, so a GPU needs less for them. Its own overhead is not counted.
"""

import weakref
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from kospeech.cli.arguments import print_table
from kospeech.config.loading import read_config
from kospeech.models import LossOptions
from kospeech.tensors import Batch
from kospeech.whisper import Whisper

VOCABULARY = 51_866
SHAPE = {
    "num_mel_bins": 128,
    "d_model": 1280,
    "max_source_positions": 1500,
    "max_target_positions": 448,
    **{"encoder_layers": 32, "encoder_attention_heads": 20, "encoder_ffn_dim": 5120},
    **{"decoder_layers": 4, "decoder_attention_heads": 20, "decoder_ffn_dim": 5120},
}
TOKENS_PER_SECOND = 14
"""Fast Korean has about half as many."""
TOKENIZER = SimpleNamespace(prompt=[1, 2, 3, 4], end=0, first_time=VOCABULARY)


class LiveBytes(TorchDispatchMode):
    def __init__(self, weights: list[torch.Tensor]) -> None:
        super().__init__()
        self.now = self.peak = 0
        self._known = weakref.WeakSet(weight.untyped_storage() for weight in weights)

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and (storage := tensor.untyped_storage()) not in self._known:
                self._known.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        return result

    def _add(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


def activations(model: Whisper, rows: int, seconds: float) -> int:
    """With the gradients."""
    frames, tokens = int(100 * seconds), int(TOKENS_PER_SECOND * seconds)
    model.zero_grad()
    with LiveBytes(list(model.parameters())) as live:
        source = torch.empty(rows, frames, SHAPE["num_mel_bins"], device="meta")
        targets = torch.empty(rows, tokens, dtype=torch.long, device="meta")
        batch = Batch([""] * rows, source, torch.full([rows], frames), targets, torch.full([rows], tokens))
        encoded = model.encode(batch.source, batch.source_lengths)
        model.decoder.target_loss(encoded, batch, TOKENIZER, LossOptions()).total.backward()
    return live.peak


def main() -> None:
    config = read_config("whisper_turbo")
    with torch.device("meta"):
        model = Whisper(Whisper.Settings(**config["model"], shape=SHAPE), SHAPE["num_mel_bins"], VOCABULARY)
    halved = sum(weight.nbytes for layer in model.unsaved_layers() for weight in layer.parameters()) // 2
    weights = sum(weight.nbytes for weight in model.parameters()) - halved
    moments = 2 * sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)
    table, seconds = [], config["batching"]["max_seconds"]
    for recomputes in (config["train"]["gradient_checkpointing"], False):
        model.encoder.recomputes = recomputes
        for clip in (30, 3):
            sizes = weights, moments, activations(model, seconds // clip, clip)
            gigabytes = (f"{size / 1e9:.1f}" for size in (*sizes, sum(sizes)))
            table.append((f"{seconds // clip} × {clip} s", "yes" if recomputes else "no", *gigabytes))
    print_table(("Batch", "Checkpointing", "Weights", "Moments", "Activations", "Total, GB"), table)


if __name__ == "__main__":
    main()
