"""Untrained models that between them use every part, and a batch for them."""

import numpy as np
import torch

from kospeech.inference import ModelCard, SpeechModel
from kospeech.tasks import SpeechTask
from kospeech.tensors import Batch, pad
from kospeech.text.characters import SyllableTokenizer
from kospeech.text.units import save_tokenizer
from kospeech.training import load_recipe
from tests.support import NO_DROPOUT, TINY

_SMALL = "size: 16, layers: 2, heads: 2, dropout: 0"
ARCHITECTURES = {
    "las": [*NO_DROPOUT],
    "pyramidal_gru": [
        *NO_DROPOUT,
        "model.subsampler={name: vgg, channels: 2}",
        "model.encoder={cell: gru, pyramid: 1}",
        "model.decoder={cell: gru, layers: 2, attention: dot}",
    ],
    "location": [
        *NO_DROPOUT,
        "model.subsampler={name: conv1d, channels: 8}",
        "model.decoder.attention=location",
    ],
    "conformer": [
        f"model.encoder={{name: conformer, kernel: 5, {_SMALL}}}",
        f"model.decoder={{name: transformer, tie_embeddings: true, {_SMALL}}}",
    ],
    "conformer_by_utterance": [
        *NO_DROPOUT,
        f"model.encoder={{name: conformer, kernel: 5, norm: utterance, {_SMALL}}}",
    ],
    "streaming": [
        *NO_DROPOUT,
        "features.name=live_mel",
        f"model.encoder={{name: streaming_conformer, window: 3, offline_share: 1, {_SMALL}}}",
    ],
    "transformer_to_speller": [*NO_DROPOUT, f"model.encoder={{name: transformer, {_SMALL}}}"],
    "listener_to_transformer": [*NO_DROPOUT, f"model.decoder={{name: transformer, {_SMALL}}}"],
    "windowed_ctc": [
        "model.name=ctc",
        "model.subsampler.channels=2",
        f"model.encoder={{name: conformer, window: 2, {_SMALL}}}",
    ],
}
TOKENIZER = SyllableTokenizer.with_special_tokens([*" 가나다", ""])


def build(architecture, *overrides):
    recipe = load_recipe(TINY, [*ARCHITECTURES[architecture], "decode.max_tokens_per_second=10", *overrides])
    learnt = {"trained_heads": recipe.trained_heads, "longest_seconds": 1.0, "notation": "spelling"}
    card = ModelCard.read(recipe, learnt | {"tokenizer": save_tokenizer("syllable", TOKENIZER)})
    task = SpeechTask(recipe, card, {})
    torch.manual_seed(0)
    return task, task.build_model()


def recognition(task, network, **on_the_card):
    return SpeechModel(task.card.changed(**on_the_card), network)


def hypotheses_of(model, batch):
    return [found.hypotheses for found in model.recognize_features(batch)]


def texts_of(model, batch):
    return {name: one.text for name, one in zip(batch.ids, model.decode_features(batch), strict=True)}


def random_batch():
    """Lengths that are odd and even at every halving, down to a single frame."""
    rng = np.random.default_rng(0)
    features = [rng.normal(size=(frames, 16)) for frames in (61, 38, 80, 1, 19)]
    labels = [rng.integers(0, 4, count) for count in (4, 2, 6, 1, 1)]
    return Batch(list("abcde"), *pad(features, 0, np.float16), *pad(labels, TOKENIZER.pad, np.int64))
