import json
from pathlib import Path
from unittest.mock import Mock

import faster_whisper
import numpy as np
import pytest
import torch
from ctranslate2 import StorageView, models
from safetensors.torch import load_file, save_file

import kospeech
from kospeech import KospeechError
from kospeech.cli import main
from kospeech.decoding.scorers import before_loop
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.inference.transcript import Word
from kospeech.inference.word_times import without_pauses
from kospeech.whisper.alignment import token_edges
from kospeech.whisper.library import import_transformers
from kospeech.whisper.pretrained import published_weights
from tests.support import Run, clips_in
from tests.whisper.conftest import publish


@pytest.fixture(scope="module")
def tuned(store, tmp_path_factory):
    """A tiny Whisper that has begun to learn the corpus by heart, and its export."""
    folder = tmp_path_factory.mktemp("tuned")
    model = f"model={{name: whisper, pretrained: {publish(folder / 'base')}, pad_to_30s: false}}"
    own = "features.mels=80", "text.unit=whisper", "optimizer.lr=1e-2", "decode.max_tokens_per_second=20"
    budget = "train.max_updates=150", "train.eval_every=1000", "train.checkpoint_every=1000"
    from_scratch = "model.freeze_embeddings=false", "criterion.pretrained_marks=false"  # It is random.
    (run := Run(folder / "run", store, model, *own, *budget, *from_scratch)).train()
    assert main(["export", f"--checkpoint={run.last}", "--format=ctranslate2", f"--out={folder}/export"]) == 0
    return run.last, folder / "export"


def test_ctranslate2_gives_the_checkpoints_text_and_places_its_words(tuned, corpus):
    clips = [*clips_in(corpus / "train", 6), clips_in(corpus / "train", 1)[0][: 157 * 160]]  # 80 steps.
    backends = [kospeech.load(path).backend for path in tuned]
    ours, theirs = ([backend.decode([clip])[0] for clip in clips] for backend in backends)
    assert [one.text for one in theirs] == [one.text for one in ours]
    for segment in (*ours, *theirs, *backends[1].decode(clips)):
        assert " ".join(word.text for word in segment.words) == segment.text != ""
        times = [0, *(time for word in segment.words for time in (word.start, word.end)), segment.end]
        assert (np.diff(times) > -0.021).all()


def test_no_runtime_lets_a_whisper_end_before_its_first_token(corpus, cli, tmp_path):
    path = publish(tmp_path / "base") / "model.safetensors"
    weights = load_file(path)
    weights["model.decoder.layer_norm.weight"][:] = 0
    weights["model.decoder.layer_norm.bias"][:] = torch.eye(16)[0]
    # Whatever it hears, it likes the end best, and the letter a next.
    weights["model.decoder.embed_tokens.weight"][[256, ord("a") - ord("!")], 0] = torch.tensor([10.0, 9.0])
    save_file(weights, path, {"format": "pt"})
    clip = clips_in(corpus / "train", 1)[0]
    for name in ("ctranslate2", "huggingface"):
        cli("export", "--checkpoint=base", f"--format={name}", f"--out={name}")
    assert [kospeech.load(name).transcribe(clip) for name in ("base", "ctranslate2")] == ["a", "a"]
    assert import_transformers().pipeline("automatic-speech-recognition", "huggingface")(clip)["text"] == "a"


def test_a_beam_does_not_prefer_to_stop_after_one_word(corpus, cli, tmp_path):
    path = publish(tmp_path / "base") / "model.safetensors"
    weights = {name: 0 * weight for name, weight in load_file(path).items()}
    weights["model.decoder.layer_norm.weight"][:] = 1
    # Each of twelve letters has a chance of 0.62, and the end has the rest. After them, the end is sure.
    letters, places = torch.arange(12) + ord("a") - ord("!"), torch.eye(16)[:13] - torch.eye(16)[15]
    weights["model.decoder.embed_positions.weight"][3:16] = 1000 * places
    weights["model.decoder.embed_tokens.weight"][letters, torch.arange(12)] = 20.5 / 8**0.5
    weights["model.decoder.embed_tokens.weight"][256, :13] = 20 / 8**0.5
    save_file(weights, path, {"format": "pt"})
    cli("export", "--checkpoint", path.parent, "--format=ctranslate2", "--out=export")
    for model in (path.parent, "decode.precision=fp32"), ("export",):
        backend = kospeech.load(*model, "decode.beam=12").backend
        (segment,) = backend.decode_untimed(clips_in(corpus / "train", 1), nbest=12)
        assert segment.text == "abcdefghijkl"
        assert segment.alternatives[0].score == pytest.approx(12 * np.log(0.62), abs=0.5)
        assert max(segment.alternatives, key=lambda one: one.score).text == "a"


def test_a_distilled_model_with_its_own_output_layer_and_search_is_exported_whole(corpus, cli, tmp_path):
    base = publish(tmp_path / "base", tie_word_embeddings=False)
    teachers = {"suppress_tokens": [2], "alignment_heads": [[25, 6], [1, 9]], "temperature": 0.0}
    (base / "generation_config.json").write_text(json.dumps(teachers))
    own = load_file(base / "model.safetensors")["proj_out.weight"]
    for name in ("ctranslate2", "huggingface"):
        cli(
            "export",
            "--checkpoint",
            base,
            f"--format={name}",
            f"--out={name}",
            "decode.max_tokens_per_second=2",
        )
    assert torch.equal(load_file("huggingface/model.safetensors")["proj_out.weight"], own)
    assert json.loads(Path("ctranslate2/config.json").read_text())["alignment_heads"] == [[1, 0], [1, 1]]
    assert kospeech.load("ctranslate2").backend.decode(clips_in(corpus / "train", 1))[0].words


def test_ctranslate2_falls_back_to_the_cpu_only_if_the_gpu_was_not_asked_for(tuned, monkeypatch, capsys):
    def whisper(folder, device, on_cpu=models.Whisper, **options):
        lacking = Mock(n_mels=80, encode=Mock(side_effect=RuntimeError("libcublas.so.12 is not found")))
        return on_cpu(folder, device, **options) if device == "cpu" else lacking

    monkeypatch.setattr(models, "Whisper", whisper)
    monkeypatch.setattr("kospeech.whisper.ctranslate2_backend.pick_device", lambda _: torch.device("cuda", 0))
    assert kospeech.load(tuned[1]).backend.whisper.device == "cpu"
    assert "libcublas.so.12" in capsys.readouterr().err
    with pytest.raises(KospeechError, match="libcublas"):
        kospeech.load(tuned[1], device="cuda")


def test_a_broken_int8_export_of_an_unsure_model_is_refused(published, cli, monkeypatch):
    command = (
        "export",
        "--checkpoint",
        published,
        "--format=ctranslate2",
        "--int8",
        "decode.max_tokens_per_second=3",
    )
    assert "agrees with the checkpoint" in cli(*command, "--out=sound").out
    monkeypatch.setattr(
        "kospeech.whisper.ctranslate2_converter.round_rows", lambda rows: (0 * rows, np.ones(len(rows)))
    )
    assert "on 0 of 4 clips" in cli(*command, "--out=broken", status=2).err


def test_ctranslate2_takes_a_clip_of_any_length(tuned):
    clips = [np.full(length, 0.1, np.float32) for length in (0, 1, 400, 30 * 16000)]
    backend = kospeech.load(tuned[1], "decode.beam=2").backend
    assert [backend.decode([clip], nbest=2)[0].end for clip in clips] == [0, 1 / 16000, 0.025, 30]


def test_faster_whisper_runs_the_export(tuned, corpus):
    model = faster_whisper.WhisperModel(str(tuned[1]), "cpu", cpu_threads=1)
    options = {"language": "ko", "without_timestamps": True, "temperature": 0, "max_new_tokens": 20}
    segments, _ = model.transcribe(clips_in(corpus / "train", 1)[0], **options)
    assert "".join(segment.text for segment in segments).strip()


def test_int8_does_not_overflow_on_a_cpu_without_vnni(published, cli):
    features = np.random.default_rng(0).normal(size=(1, 80, 200)).astype(np.float32)
    steps = []
    for out, *flags in (["whole"], ["rounded", "--int8"]):
        cli("export", "--checkpoint", published, "--format=ctranslate2", f"--out={out}", *flags)
        steps.append(np.array(models.Whisper(out).encode(StorageView.from_array(features))))
    error = np.linalg.norm(steps[0] - steps[1]) / np.linalg.norm(steps[0])
    assert 0 < error < 0.06  # An overflow gives 0.13.


def test_an_int8_export_is_scored_and_says_what_it_does_with_hot_words(whisper_run, store, cli, tmp_path):
    (run := whisper_run("train.max_updates=1")).train()
    (tmp_path / "words.txt").write_text("\n".join(f"제품{number}" for number in range(99)), "utf-8")
    cli("export", "--checkpoint", run.last, "--format=ctranslate2", "--int8", "--out=out")
    assert kospeech.load("out").backend.whisper.compute_type.startswith("int8")
    printed = cli("eval", "--checkpoint=out", "--data", store, "--json", "decode.hotwords=words.txt")
    assert json.loads(printed.out)["utterances"] == 6
    assert "as its prompt" in printed.err and "of the 99 hot words fit" in printed.err
    assert (
        "no effect"
        in cli("eval", "--checkpoint=out", "--data", store, "decode.length_penalty=1", status=2).err
    )


def test_each_format_refuses_the_other_kind_of_model(tuned, learnt, cli, tmp_path):
    assert "ctranslate2" in cli("export", "--checkpoint", tuned[0], "--format=onnx", "--out=a", status=2).err
    assert (
        "onnx" in cli("export", "--checkpoint", learnt.best, "--format=ctranslate2", "--out=a", status=2).err
    )
    assert not list(tmp_path.iterdir())


def test_a_prompt_is_read_before_the_clip_in_both_runtimes(tuned, corpus):
    clips, prompt = clips_in(corpus / "train", 1), "decode.prompt=회의 내용"
    plain, ours, theirs = (
        kospeech.load(*arguments).backend.decode(clips)[0]
        for arguments in ([tuned[0]], [tuned[0], prompt], [tuned[1], prompt])
    )
    assert ours.text == theirs.text and ours.alternatives[0].score != plain.alternatives[0].score


def test_a_prompt_that_is_too_long_or_for_another_model_is_refused(tuned, learnt):
    with pytest.raises(KospeechError, match="Whisper takes 223"):
        kospeech.load(tuned[0], f"decode.prompt={'말 ' * 100}")
    with pytest.raises(KospeechError, match="needs a pretrained decoder"):
        kospeech.load(learnt.best, "decode.prompt=말")


def test_a_hot_word_is_matched_across_whispers_byte_tokens(tuned, corpus, tmp_path):
    (tmp_path / "words.txt").write_text("쀍\t10", "utf-8")
    recognizer = kospeech.load(tuned[0], f"decode.hotwords={tmp_path}/words.txt", "decode.hotword_weight=60")
    assert recognizer.transcribe(clips_in(corpus / "train", 1)[0]).startswith("쀍")


def test_the_listeners_graph_ignores_gain_and_drops_nothing_past_30_seconds(new_run, published, cli):
    layers = "cached_pad: true, new_layers: 1, new_size: 8"
    encoder = f"model.encoder={{name: whisper, pretrained: {published}, {layers}}}"
    (run := new_run(encoder, "features.mels=80", "train.max_updates=1")).train()
    cli("export", "--checkpoint", run.last, "--format=onnx", "--out=out")
    ours, scores = kospeech.load(run.last).backend, kospeech.load("out").backend.scores
    clip = np.random.default_rng(0).normal(0, 0.1, 40 * 16000).astype(np.float32)
    with torch.no_grad():
        wanted = ours.heads["ctc"](ours.recognize([clip[:9999]])[0].steps).log_softmax(-1)[:, -1]
    for gain in (1, 0.1):
        np.testing.assert_allclose(scores(gain * clip[:9999])[:, -1], wanted, atol=0.05)
    np.testing.assert_allclose(
        scores(clip), np.vstack([scores(half) for half in clip.reshape(2, -1)]), atol=1e-3
    )


def test_tokens_are_placed_where_the_heads_look_and_in_order():
    weights = np.full((2, 3, 60), 0.01)
    for token, (start, end) in enumerate([(0, 10), (10, 45), (45, 60)]):
        weights[:, token, start:end] = 1
    weights[0, 2, 3] = 5  # A glance back.
    assert token_edges(weights) == [0, 10, 45, 60]


def test_a_word_gives_up_the_quiet_at_its_ends():
    samples = np.random.default_rng(0).normal(0, 0.1, 32000) * np.repeat([0.001, 1, 0.001, 1], 8000)
    words = without_pauses([Word("a", 0, 0.8, 1), Word("b", 0.8, 1.8, 1)], samples)
    assert [time for word in words for time in (word.start, word.end)] == pytest.approx([0.5, 1, 1.5, 2])


@pytest.mark.parametrize(("last", "times"), [("b.", [0.5, 1, 2, 3]), ("b", [2, 2.2, 2.2, 3])])
def test_the_end_of_a_sentence_is_not_moved_past_the_pause_that_follows_it(last, times):
    samples = np.random.default_rng(0).normal(0, 0.1, 48000) * np.repeat([1, 0.001, 1], 16000)
    _, *words = without_pauses([Word("a", 0, 0.5, 1), Word(last, 0.5, 2.2, 1), Word("c", 2.2, 3, 1)], samples)
    assert [time for word in words for time in (word.start, word.end)] == pytest.approx(times)


def test_a_loop_is_cut_where_the_scorer_would_end_it():
    assert before_loop([9, *[1, 2, 3, 4] * 6], 3) == [9, *[1, 2, 3, 4] * 3]
    assert before_loop([1] * 20, None) == [1] * 20


def test_a_tuned_whisper_can_be_moved_back_towards_its_original(tuned, learnt, cli):
    cli("average", tuned[0], "--pretrained=0.25", "--out=mixed.pt")
    own, mixed, name = (
        load_checkpoint(tuned[0]),
        load_checkpoint(Path("mixed.pt")),
        "encoder.network.conv1.weight",
    )
    original = published_weights(own.config["model"]["pretrained"])[name]
    assert not torch.allclose(own.weights[name], original)
    torch.testing.assert_close(mixed.weights[name], 0.75 * own.weights[name] + 0.25 * original)
    assert "model.pretrained" in cli("average", learnt.best, "--pretrained=0.25", "--out=x.pt", status=2).err
