"""Each kind of component is one file and its registration."""

import json

import pytest
import soundfile
import torch

import kospeech
from kospeech import KospeechError
from kospeech.models import MODELS, Model
from kospeech.registry import Registry
from tests.support import ROOT

PLUGIN = """
import torch
from torch import nn

from kospeech.decoding import SEARCHES, Hypothesis, Search
from kospeech.export import EXPORT_FORMATS, ExportFormat
from kospeech.models import ENCODERS, HEADS, Encoder, Head, Padded
from kospeech.tensors import Loss


@ENCODERS.register("plain_layer")
class PlainLayer(Encoder):
    def __init__(self, settings, input_size):
        super().__init__()
        self.output_size, self.layer = 8, nn.Linear(input_size, 8)

    def forward(self, sequence):
        return Padded(self.layer(sequence.values), sequence.lengths)


@HEADS.register("first_token")
class FirstToken(Head):
    def __init__(self, settings, input_size, vocabulary_size):
        super().__init__()
        self.output = nn.Linear(input_size, vocabulary_size)

    def target_loss(self, encoded, batch, tokenizer, options):
        logits = self.output(encoded.values[:, 0])
        return Loss(nn.functional.cross_entropy(logits, batch.targets[:, 0], reduction="sum"), len(batch))


@SEARCHES.register("first_token")
class FirstTokenSearch(Search):
    needs = frozenset({"first_token"})

    def __call__(self, heads, encoded, limits, extra_scorers=()):
        best = heads["first_token"].output(encoded.values[:, 0]).argmax(-1).tolist()
        return [[Hypothesis([token, *self.tokenizer.encode("가")[1:]], 0.0)] for token in best]


@EXPORT_FORMATS.register("head_names")
class HeadNames(ExportFormat):
    def claim(self, guard):
        guard.claim(self.out, "a list of heads")

    def write(self, model):
        self.out.write_text(" ".join(sorted(model.heads)))
"""


def test_an_encoder_a_head_with_its_own_search_and_an_export_format(new_run, cli, tmp_path):
    (tmp_path / "parts.py").write_text(PLUGIN, "utf-8")
    model = "model={name: ctc, encoder: plain_layer, extra_heads: {first_token: {}}}"
    run = new_run("plugins=parts.py", model, "criterion.head_weights.ctc=0", "decode.search=first_token")
    run.train()
    assert {name for name in run.metrics("train")[-1] if "_loss" in name} == {"first_token_loss"}
    own = "--checkpoint", run.last, "plugins=parts.py"
    assert json.loads(cli("eval", *own, "--json").out)["search"]["search"] == "first_token"
    assert "No head has a weight" in cli("eval", *own, "decode.search=beam", status=2).err
    cli("export", *own, "--format=head_names", "--out=heads.txt")
    assert (tmp_path / "heads.txt").read_text() == "first_token"
    assert "already exists" in cli("export", *own, "--format=head_names", "--out=heads.txt", status=2).err


def test_a_head_that_is_a_plain_layer_is_named():
    class Plain(Model):
        encode, ctc = None, torch.nn.Linear(2, 3)

    with pytest.raises(KospeechError, match=r"Plain\.ctc should be a Head"):
        Plain(None, 2, 2).named_heads()


def test_the_example_head_is_trained_and_takes_part_in_the_search(corpus, cli, tmp_path):
    plugins = f"plugins={ROOT / 'docs/examples/my_plugin.py'}"
    train = "train", "--config", ROOT / "docs/examples/my_head.yaml", plugins, f"data.corpus={corpus}"
    cli(*train, "train.max_updates=2", "decode.max_tokens_per_second=3")
    assert "deep_ctc_loss" in (tmp_path / "runs/my_head/metrics.jsonl").read_text("utf-8")
    clip, checkpoint = min(corpus.rglob("*.opus")), "runs/my_head/checkpoint_last.pt"
    models = (
        kospeech.load(checkpoint, plugins, f"decode.head_weights.deep_ctc={weight}") for weight in (0, 1)
    )
    without, with_it = (
        model.backend.decode([soundfile.read(clip, dtype="float32")[0]])[0] for model in models
    )
    assert with_it.alternatives[0].score < without.alternatives[0].score - 1
    resumed = cli(
        *train, "train.max_updates=3", "decode.max_tokens_per_second=3", "decode.head_weights.ctc=1"
    )
    assert "scored again" in resumed.err


def test_a_lazy_name_is_listed_before_its_import_and_cannot_be_taken():
    registry = Registry("part")
    registry.lazy("far", "no.such.module")
    registry.register("near")(int)
    assert list(registry) == ["near", "far"]
    for taken, name in ((registry, "far"), (MODELS, "whisper")):
        with pytest.raises(KospeechError, match="already registered"):
            taken.register(name)(float)
