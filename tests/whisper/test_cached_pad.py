import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import kospeech
from kospeech import KospeechError
from kospeech.tensors import Batch, Padded, pad
from kospeech.whisper.int8.rounding import round_rows
from kospeech.whisper.pad import Pad, clusters
from tests.support import ROOT, clips_in, noise
from tests.whisper.conftest import publish
from tests.whisper.support import CLIPS, EXACT, QUICK

FP32 = "decode.precision=fp32"
SPEECH = clips_in(ROOT / "data/sample/test", 3)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KOSPEECH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@torch.no_grad()
def log_probs(backend, clips, text="오늘 날씨가 좋습니다"):
    """[clips, tokens, ids]: what the decoder expects as it reads `text`."""
    source = pad([backend.front_end.extract(clip) for clip in clips], 0, np.float16)
    encoded = backend.encode(Batch([""] * len(clips), *source, *pad([np.zeros(0)] * len(clips), 0, np.int64)))
    prompt = backend.tokenizer.prompt
    tokens = torch.tensor(prompt + backend.tokenizer.encode(text)).expand(len(clips), -1)
    return backend.heads["decoder"](tokens, encoded)[:, len(prompt) - 1 :].log_softmax(-1)


def divergence(true, other):
    return float((true.exp() * (true - other)).sum(-1).mean())


def test_a_real_whisper_with_the_cached_pad_is_close_to_the_padded_one_and_far_closer_than_with_none():
    try:
        exact, cached, int8 = (
            kospeech.load("openai/whisper-tiny", *one).backend for one in ([EXACT], [FP32], [])
        )
    except KospeechError as error:
        pytest.skip(str(error))
    lines = dict(
        line.split(" ", 1) for line in next(CLIPS[0].parent.glob("*.txt")).read_text("utf-8").splitlines()
    )
    heard = SPEECH[:1], lines[CLIPS[0].stem]
    true = log_probs(exact, *heard)
    errors = [divergence(true, log_probs(backend, *heard)) for backend in (cached, int8)]
    cached.network.encoder.pad = cached.network.decoder.pad = None
    cached.network.settings = cached.network.settings.model_copy(update={"pad_to_30s": False})
    assert 0 < errors[0] < 0.03 and errors[1] < 0.1
    assert divergence(true, log_probs(cached, *heard)) > 5 * errors[0]


def test_a_clip_that_fills_the_window_takes_nothing_from_the_stored_pad(published):
    exact, cached = (kospeech.load(published, one).backend for one in (EXACT, FP32))
    for clip in noise(29.2), noise(30):
        torch.testing.assert_close(log_probs(cached, [clip]), log_probs(exact, [clip]), atol=1e-3, rtol=0)


def test_a_clip_computes_its_margin_and_the_tail_of_the_window_and_no_step_counts_twice():
    members = torch.zeros(1, 1, 1425, dtype=torch.long)
    stored = Pad(torch.zeros(1, 1, 1, 4), torch.zeros(1, 1, 1, 4), members, 75)
    features, places = stored.own_part(Padded(torch.ones(2, 2900, 3), torch.tensor([200, 2900])))
    assert features.lengths.tolist() == [2 * 225, 3000]
    assert places[0, :225].tolist() == [*range(150), *range(1425, 1500)]
    assert places[1].tolist() == list(range(1500))
    (layer,) = stored.after(features.lengths // 2)
    assert layer.valid.exp().flatten().tolist() == pytest.approx([1500 - 225, 0])


def test_a_step_that_draws_attention_keeps_a_cluster_to_itself_among_keys_that_differ_in_unheeded_ways():
    keys, values = torch.randn(2, 1, 1500, 64, generator=torch.Generator().manual_seed(0))
    keys[..., 0], keys[0, 777, 0] = keys[..., 0] / 10, 3
    merged_keys, merged_values, members = clusters(torch.eye(64)[None, :1], keys, values)
    assert (members == members[0, 777]).sum() == 1
    torch.testing.assert_close(merged_values[0, members[0, 777]], values[0, 777])
    assert (merged_keys[0, members[0, 50:], 0] - keys[0, 50:, 0]).abs().max() < 0.02


def test_a_long_recording_is_heard_in_long_pieces_but_the_turns_of_a_call_are_not(published):
    audio = np.concatenate([np.pad(clip, 12000) for clip in clips_in(ROOT / "data/sample/test", 12)])
    counts = [
        len(kospeech.load(published, QUICK, "decode.max_no_speech=1", *one).recognize(audio, 16000).segments)
        for one in ([], ["audio.channel=each"])
    ]
    assert len(audio) > 30 * 16000 and counts[0] <= len(audio) / 16000 / 20 + 1 < 12 <= counts[1]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_clip_gives_the_same_alone_and_in_a_batch(published, precision):
    backend = kospeech.load(published, f"decode.precision={precision}", "decode.beam=2", QUICK).backend
    clips = [*SPEECH, noise(0.3), np.zeros(0, np.float32), noise(9, level=1e-4)]
    alone = torch.cat([log_probs(backend, [clip]) for clip in clips])
    assert divergence(alone, log_probs(backend, clips)) < 1e-5
    assert [one.text for one in backend.decode(clips)] == [backend.decode([clip])[0].text for clip in clips]


@pytest.mark.parametrize("tied", [True, False])
def test_the_int8_graphs_follow_torch_whole_and_a_step_at_a_time(tmp_path, tied):
    model = publish(tmp_path / "model", tie_word_embeddings=tied)
    fp32, int8 = (kospeech.load(model, *one).backend for one in ([FP32], []))
    true = log_probs(fp32, SPEECH)
    assert 0 < divergence(true, log_probs(int8, SPEECH)) < divergence(true, true.roll(1, 0)) / 10
    whole = log_probs(int8, SPEECH)
    int8.heads["decoder"].stepwise = True
    assert divergence(whole, log_probs(int8, SPEECH)) < 1e-5


def test_prompts_hot_words_and_word_times_work_in_int8(published, tmp_path):
    (tmp_path / "words.txt").write_text("쀍\t10", "utf-8")
    hot = f"decode.hotwords={tmp_path}/words.txt", "decode.hotword_weight=60"
    plain, prompted, favoured = (
        kospeech.load(published, "decode.max_no_speech=1", *one).backend.decode(SPEECH[:1])[0]
        for one in ([QUICK], [QUICK, "decode.prompt=회의"], ["decode.max_tokens_per_second=6", *hot])
    )
    assert plain.alternatives[0].score != prompted.alternatives[0].score
    assert favoured.text.startswith("쀍") and " ".join(word.text for word in favoured.words) == favoured.text
    assert 0 <= favoured.words[0].start < favoured.words[-1].end <= len(SPEECH[0]) / 16000


def test_a_model_that_was_tuned_with_its_pad_gets_the_cached_one_and_any_other_runs_as_it_was(whisper_run):
    (padded := whisper_run(EXACT, "model.lora_rank=2", "train.max_updates=1", QUICK, name="padded")).train()
    (padless := whisper_run("model.pad_to_30s=false", "train.max_updates=1", QUICK, name="padless")).train()
    int8, fp32 = (kospeech.load(padded.last, *one).backend for one in ([], [FP32]))
    assert int8.settings.precision == "int8"
    assert divergence(log_probs(fp32, SPEECH), log_probs(int8, SPEECH)) < 0.01
    as_it_was = kospeech.load(padless.last).backend
    assert as_it_was.network.encoder.pad is None and as_it_was.precision == "fp32"
    assert kospeech.load(padless.last, EXACT).backend.card.window.least == 3000
    with pytest.raises(KospeechError, match="int8 needs the cached pad"):
        kospeech.load(padless.last, "decode.precision=int8")


def test_eval_says_which_precision_and_pad_it_used(published, store, cli):
    command = "eval", "--checkpoint", published, "--data", store, "--split=dev", "--json", QUICK
    fast, exact = (json.loads(cli(*command, *one).out)["search"] for one in (["--report=r.html"], [EXACT]))
    assert (fast["precision"], "cached_pad" in fast) == ("int8", False)
    assert ("precision" in exact, exact["cached_pad"]) == (False, False)


def test_a_conversion_is_kept_until_the_weights_change(cache, tmp_path, capsys):
    model = publish(tmp_path / "model")
    first = log_probs(kospeech.load(model).backend, SPEECH)
    assert "Making the graphs" in capsys.readouterr().err
    program = (
        "import sys, kospeech; kospeech.load(sys.argv[1]); print({'transformers', 'onnx'} & {*sys.modules})"
    )
    again = subprocess.run([sys.executable, "-c", program, model], capture_output=True, text=True, cwd=ROOT)
    assert (again.stdout, again.stderr) == ("set()\n", "")
    publish(model, init_std=0.2)
    assert divergence(first, log_probs(kospeech.load(model).backend, SPEECH)) > 0.01
    assert len(list(cache.rglob("encoder.onnx"))) == 1


def test_a_conversion_that_was_stopped_is_done_again_and_a_damaged_one_is_named(
    published, cache, monkeypatch
):
    def full_disk(*given):
        raise OSError(28, "No space left")

    with monkeypatch.context() as patch, pytest.raises(KospeechError, match="The disk is full"):
        patch.setattr("kospeech.whisper.int8.graphs.write_decoder", full_disk)
        kospeech.load(published)
    kospeech.load(published)
    for name in ("decoder.onnx", "pads.pt"):
        next(cache.rglob(name)).write_bytes(b"\x08" * 99)
        with pytest.raises(KospeechError, match=f"Cannot load .*{name}(?s:.*)Delete {cache}"):
            kospeech.load(published)


def test_with_no_folder_to_keep_it_in_the_model_still_runs(published, cache, capsys):
    cache.write_text("a file")
    assert kospeech.load(published, QUICK).backend.decode(SPEECH[:1])[0].alternatives
    assert "Set KOSPEECH_CACHE" in capsys.readouterr().err


def test_transcribe_needs_no_checkpoint_and_says_which_model_it_took(published, cli, monkeypatch):
    monkeypatch.setattr("kospeech.whisper.published.DEFAULT_MODELS", {"cpu": str(published)})
    clip = Path(shutil.copy(CLIPS[0], "call.opus"))
    printed = cli("transcribe", clip, QUICK, "train.device=cpu")
    assert f"Using {published}" in printed.err
    assert printed.out == cli("transcribe", "--checkpoint", published, clip, QUICK, "train.device=cpu").out


def test_no_two_neighbouring_weights_can_overflow_16_bits():
    rows = np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32)
    rounded, scales = round_rows(rows)
    assert 255 * np.abs(rounded[:, 1:].astype(int) + rounded[:, :-1]).max() < 2**15
    np.testing.assert_allclose(rounded / scales[:, None], rows, atol=0.03)
