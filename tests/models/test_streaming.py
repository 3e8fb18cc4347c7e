import numpy as np
import pytest
import torch

from kospeech.audio.features.live import LiveMel
from kospeech.config import validate
from kospeech.errors import KospeechError
from kospeech.inference.card import ModelSettings
from kospeech.models import MODELS
from kospeech.tensors import valid_steps
from kospeech.training import load_recipe
from tests.support import ROOT, clips_in

ENCODER = {"name": "streaming_conformer", "size": 16, "layers": 2, "window": 5, "kernel": 4, "dropout": 0.0}
FRONT_END = LiveMel(LiveMel.Settings())


def build(**encoder):
    config = {"features": {"name": "live_mel"}, "model": {"name": "ctc", "encoder": ENCODER | encoder}}
    torch.manual_seed(0)
    return MODELS["ctc"](validate(ModelSettings, config).model, 80, 10)


@pytest.fixture(scope="module")
def clip():
    return clips_in(ROOT / "data/sample/dev", 1)[0]


def normalized(samples):
    features = torch.from_numpy(FRONT_END.extract(samples)).float()[None]
    return FRONT_END.normalize(features, torch.ones(features.shape[:2], dtype=torch.bool))[0]


def test_the_features_are_the_same_alone_and_in_a_batch(clip):
    ours = FRONT_END.extract(clip)
    batched = FRONT_END.extract_batch(torch.from_numpy(clip)[None], np.array([len(clip)]))
    np.testing.assert_allclose(batched[0], ours, atol=0.02)


@pytest.mark.parametrize("samples", [0, 1, 119, 159, 160, 161, 400])
def test_the_shortest_clips_have_as_many_frames_as_are_planned(samples):
    assert len(FRONT_END.extract(np.ones(samples, np.float32))) == FRONT_END.count_frames(samples)


def test_the_running_mean_takes_away_a_microphones_colour_and_outlasts_a_pause(clip):
    clip = clip[: len(clip) // 160 * 160]
    hiss = np.random.default_rng(0).normal(0, 1e-3, 10 * 16000).astype(np.float32)

    def heard_again(gap, colour=(1,)):
        samples = np.concatenate([*[clip + hiss[: len(clip)]] * 3, hiss[:gap], clip + hiss[: len(clip)]])
        return normalized(np.convolve(samples, colour)[: len(samples)].astype("f"))[-len(clip) // 160 :]

    assert (heard_again(0) - heard_again(2 * 16000)).abs().mean() < 0.15
    assert (heard_again(0) - heard_again(0, (6, 4))).abs().mean() < 0.3  # Of about 1.2.


def test_a_bang_is_soon_forgotten(clip):
    bang, speech = np.random.default_rng(0).normal(0, 0.5, 16000).astype("f"), np.tile(clip, 12)[:160_000]
    plain, after = (normalized(np.concatenate([first, speech]))[-200:] for first in (0 * bang, bang))
    assert (plain - after).abs().mean() < 0.2


def test_a_clip_of_many_minutes_does_not_overflow_the_running_mean():
    features = torch.randn(1, 50_000, 80) - 6
    assert FRONT_END.normalize(features, torch.ones(1, 50_000, dtype=torch.bool)).abs().max() < 3


def test_a_graph_computes_the_same_features(clip, monkeypatch):
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    exported = FRONT_END.extract_batch(torch.from_numpy(clip)[None], np.array([len(clip)]))
    np.testing.assert_allclose(exported[0], FRONT_END.extract(clip), atol=0.02)


def test_a_streaming_recipe_must_train_its_ctc_head():
    with pytest.raises(KospeechError, match="CTC head"):
        load_recipe("streaming_small", ["criterion.ctc_weight=0"])


def test_no_step_hears_past_the_end_of_its_chunk():
    model, lengths = build().eval(), torch.tensor([96])
    source = torch.randn(1, 96, 80, requires_grad=True)
    (model.encode_in_chunks(source, lengths, 3).values[0, 12] * torch.randn(16)).sum().backward()
    assert source.grad[0].abs().sum(1).nonzero().max() == 15 * 4 - 1


def test_training_hears_each_clip_whole_or_in_chunks_of_its_own_size():
    model = build(longest_chunk=3)
    source, lengths = torch.randn(1, 64, 80).expand(40, -1, -1), torch.full((40,), 64)
    trained = model.encode(source, lengths).values
    model.eval()
    ways = [model.encode_in_chunks(source[:1], lengths[:1], steps).values for steps in (1, 2, 3)]
    ways.append(model.encode(source[:1], lengths[:1]).values)
    matches = torch.stack([(trained - way).abs().amax((1, 2)) < 1e-5 for way in ways])
    assert matches.sum(0).eq(1).all()
    assert matches.any(1).all()


def test_padding_changes_nothing():
    model, lengths = build().eval(), torch.tensor([90, 21])
    raw, valid = torch.randn(2, 90, 80) - 5, valid_steps(lengths, 90, torch.device("cpu"))
    together = model.encode_in_chunks(FRONT_END.normalize(raw, valid), lengths, 4).values
    alone = model.encode_in_chunks(FRONT_END.normalize(raw[1:, :21], valid[1:, :21]), lengths[1:], 4).values
    torch.testing.assert_close(together[1:, :6], alone)


@pytest.mark.parametrize(
    ("config", "remedy"),
    [
        ({"model": {"encoder": ENCODER}}, "features.name=live_mel"),
        ({"features": "live_mel", "model": {"encoder": ENCODER, "subsampler": "vgg"}}, "name=conv2d"),
        ({"decode": {"chunk_seconds": 0.64}}, "streaming_small"),
    ],
)
def test_a_part_that_cannot_stream_is_named(config, remedy):
    with pytest.raises(KospeechError, match=remedy):
        validate(ModelSettings, config)
