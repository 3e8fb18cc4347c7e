import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import kospeech
from kospeech import KospeechError
from kospeech.models import Padded
from kospeech.tasks import SpeechTask, model_input
from kospeech.training import load_recipe
from kospeech.whisper.library import import_transformers, pretrained_folder
from tests.data.recordings import recordings
from tests.models.zoo import hypotheses_of, texts_of
from tests.support import assert_identical, finish, load_trained
from tests.whisper.support import CLIPS, QUICK, batch_of, samples_of


def windows(trained, clips):
    batch = model_input(batch_of(trained, clips), trained.task.front_end)
    return trained.model.network.in_window(Padded(batch.source, batch.source_lengths)).values


def their_features(clips, mels=80):
    extractor = import_transformers().WhisperFeatureExtractor(feature_size=mels)
    return extractor(clips, sampling_rate=16_000, return_tensors="pt").input_features


@torch.no_grad()
def assert_logits_match(trained, folder, clips):
    theirs = import_transformers().WhisperForConditionalGeneration.from_pretrained(folder).eval()
    tokenizer, batch = trained.task.tokenizer, batch_of(trained, clips)
    tokens = torch.tensor([tokenizer.prompt + tokenizer.encode("안녕하세요")] * len(clips))
    ours = trained.model.network.decoder(tokens, trained.model.encode(batch))
    same_input = theirs(windows(trained, clips).mT, decoder_input_ids=tokens).logits
    torch.testing.assert_close(ours, same_input, atol=1e-3, rtol=0)
    from_audio = theirs(their_features(clips), decoder_input_ids=tokens).logits
    torch.testing.assert_close(ours, from_audio, atol=0.05, rtol=0)  # Our features are rounded to fp16.


@pytest.mark.parametrize("samples", [100, 16_000, 16_159, 479_000, 480_000])
@pytest.mark.parametrize("loudness", [1e-4, 0.3])
def test_padded_features_match_transformers(published, samples, loudness):
    clip = np.random.default_rng(0).normal(0, loudness, samples).astype(np.float32)
    trained, frames = load_trained(published), 2999 if samples == 480_000 else 3000  # Theirs reflects there.
    assert len(trained.task.front_end.extract(clip)) == trained.task.front_end.count_frames(samples)
    ours, theirs = windows(trained, [clip]), their_features([clip]).mT
    torch.testing.assert_close(ours[:, :frames], theirs[:, :frames], atol=1e-3, rtol=0)


def test_an_untuned_model_gets_its_pad_and_matches_transformers(published):
    assert_logits_match(load_trained(published), published, [samples_of(clip) for clip in CLIPS])
    assert load_trained(published, ["model.pad_to_30s=false"]).recipe.model.pad_to_30s
    with pytest.raises(KospeechError, match="cannot be set"):
        load_trained(published, ["model.lora_rank=2"])


def test_the_loss_and_every_gradient_match_transformers(published):
    trained = load_trained(published)
    theirs = import_transformers().WhisperForConditionalGeneration.from_pretrained(published).eval()
    clips, tokenizer = [samples_of(CLIPS[0])], trained.task.tokenizer
    batch = batch_of(trained, clips)
    logits, targets, _ = trained.model.network.decoder.predict_targets(
        trained.model.network.encoder(Padded(windows(trained, clips), torch.tensor([3000]))),
        batch,
        tokenizer,
    )
    read = torch.tensor([tokenizer.prompt + batch.targets[0].tolist()])
    expected = theirs(windows(trained, clips).mT, decoder_input_ids=read).logits[
        :, len(tokenizer.prompt) - 1 :
    ]
    losses = [torch.nn.functional.cross_entropy(one.mT, targets) for one in (logits, expected)]
    torch.testing.assert_close(*losses)
    sum(losses).backward()
    for name, weight in trained.model.network.named_parameters():
        if weight.requires_grad:
            wanted = theirs.model.get_parameter(name.replace(".network", "")).grad
            torch.testing.assert_close(weight.grad, wanted, atol=1e-5, rtol=1e-3)


def test_whisper_tiny_matches_transformers_and_writes_nothing_for_noise():
    try:
        trained = load_trained("openai/whisper-tiny")
    except KospeechError as error:
        if "Cannot download" not in str(error):
            raise
        pytest.skip(str(error))
    folder, clip = pretrained_folder("openai/whisper-tiny"), samples_of(CLIPS[0])
    assert_logits_match(trained, folder, [clip])
    transformers, tokenizer = import_transformers(), trained.task.tokenizer
    expected = transformers.WhisperTokenizer.from_pretrained(folder, language="ko", task="transcribe")(
        " 30% 올랐다"
    )
    assert [*tokenizer.prompt, *tokenizer.encode("30% 올랐다"), tokenizer.end] == expected.input_ids
    recognizer = kospeech.load("openai/whisper-tiny")
    assert any("가" <= character <= "힣" for character in recognizer.transcribe(clip))
    assert recognizer.transcribe(np.random.default_rng(0).normal(0, 0.01, 48_000)) == ""


def test_without_the_pad_batch_mates_change_nothing_and_steps_equal_one_pass(whisper_run):
    run = whisper_run("model.pad_to_30s=false")
    run.train()
    trained = load_trained(run.last)
    assert trained.recipe.model.pad_to_30s is False
    batch = batch_of(trained, [samples_of(clip)[: 7000 + 4160 * n] for n, clip in enumerate(CLIPS)])
    alone = [batch.take([row]) for row in range(3)]
    losses = [trained.task.loss(trained.model.network, one).total for one in alone]
    together = trained.task.loss(trained.model.network, batch).total
    torch.testing.assert_close(together, sum(losses))
    weights = [weight for weight in trained.model.network.parameters() if weight.requires_grad]
    gradients = (torch.autograd.grad(loss, weights) for loss in (together, sum(losses)))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    texts = {clip: text for one in alone for clip, text in texts_of(trained.model, one).items()}
    assert texts_of(trained.model, batch) == texts

    decoder, encoded = trained.model.network.decoder, trained.model.encode(batch)
    assert encoded.lengths.tolist() == [23, 36, 49]
    state, whole = decoder.start(encoded), decoder(batch.targets, encoded)
    for place in range(5):
        logits, state, _ = decoder.advance(state, batch.targets[:, place, None])
        torch.testing.assert_close(logits[:, 0], whole[:, place], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("settings", "changing"),
    [
        ((), {"encoder", "decoder"}),
        (("model.freeze_encoder=true",), {"decoder"}),
        (("model.lora_rank=2",), {"encoder", "decoder"}),
        (("model.lora_rank=2", "model.freeze_encoder=true"), {"decoder"}),
    ],
)
def test_each_way_of_tuning_changes_only_its_weights_and_exports_them(
    settings, changing, whisper_run, published, cli
):
    run = whisper_run(*settings, "model.pad_to_30s=true", "train.max_updates=2", "batching.size=2")
    run.train()
    trained, before = load_trained(run.last), load_trained(published).model.network.standard_weights()
    changed = [
        name
        for name, new in trained.model.network.standard_weights().items()
        if not torch.equal(new, before[name])
    ]
    assert {name.split(".")[1] for name in changed if name != "proj_out.weight"} == changing
    assert all("_proj.w" in name or ".fc" in name for name in changed) == bool(trained.recipe.model.lora_rank)
    cli("export", "--checkpoint", run.last, "--format", "huggingface", "--out", "exported")
    assert_logits_match(trained, "exported", [samples_of(CLIPS[0])])


def test_an_export_says_how_it_was_trained_and_works_in_transformers(whisper_run, cli, tmp_path):
    run = whisper_run("model.pad_to_30s=false")
    run.train()
    export = "export", "--checkpoint", run.last, "--format", "huggingface", "--out", "exported"
    assert "model.pad_to_30s" in cli(*export).err
    cli(*export)
    assert "already exists" in cli(*export[:-1], run.folder, status=2).err
    assert (
        "is also an input" in cli("export", "--checkpoint=exported", *export[3:], "--overwrite", status=2).err
    )
    texts = [
        cli("transcribe", "--checkpoint", path, CLIPS[0], QUICK, "--json").out
        for path in (run.last, "exported")
    ]
    assert texts[0] == texts[1]
    pipeline = import_transformers().pipeline("automatic-speech-recognition", str(tmp_path / "exported"))
    heard = pipeline(samples_of(CLIPS[0]), generate_kwargs={"max_new_tokens": 3})["text"]
    assert "<|" not in heard
    # These are what whisper.cpp's converter reads.
    ids, added = (
        json.loads(Path("exported", one).read_bytes()) for one in ("vocab.json", "added_tokens.json")
    )
    assert ids | added == pipeline.tokenizer.get_vocab()


def test_a_checkpoint_stands_alone_and_goes_through_eval_and_the_report(published, corpus, cli, tmp_path):
    folder = shutil.copytree(published, tmp_path / "whisper")
    quick = "train.max_updates=2", "train.device=cpu", "run.dir=run", QUICK
    cli("train", "--config", "whisper", f"data.corpus={corpus}", f"model.pretrained={folder}", *quick)
    shutil.rmtree(folder)
    search = "decode.beam=3", "decode.lm=transcripts"
    result = cli("eval", "--checkpoint", "run/checkpoint_best.pt", *search, "--json", "--report", "page.html")
    assert json.loads(result.out)["utterances"] == 6
    assert "data:image/png" in (tmp_path / "page.html").read_text("utf-8")


def test_an_untuned_model_is_scored_on_the_test_split_of_any_corpus(published, store, cli, tmp_path):
    assert "--data" in cli("eval", "--checkpoint", published, status=2).err
    result = json.loads(cli("eval", "--checkpoint", published, "--data", store, QUICK, "--json").out)
    assert (result["split"], result["utterances"]) == ("test", 6)
    assert list(tmp_path.glob("*-eval/*-test.jsonl"))


def test_a_resume_is_exact_and_two_ranks_learn_as_one_process_does(whisper_run):
    settings = "model.lora_rank=2", "train.precision=fp32", "train.keep_last=5", "train.accumulate=2"
    unbroken, ranks = whisper_run(*settings), whisper_run(*settings, name="ranks")
    unbroken.train()
    expected = unbroken.weights()
    for name in ("6", "last", "best"):
        (unbroken.folder / f"checkpoint_{name}.pt").unlink()
    unbroken.train()
    assert_identical(unbroken.weights(), expected)
    finish(ranks.start("train.accumulate=1", torchrun=["--nproc-per-node=2"]))
    torch.testing.assert_close(ranks.weights(), expected, atol=1e-3, rtol=0)


def test_clips_past_the_window_are_left_out_and_none_is_slowed_past_it(whisper_run, corpus, tmp_path, capsys):
    folder = shutil.copytree(corpus, tmp_path / "corpus") / "train/long"
    folder.mkdir()
    soundfile.write(folder / "long.wav", np.resize(samples_of(CLIPS[0]), 31 * 16_000), 16_000)
    soundfile.write(folder / "full.wav", np.resize(samples_of(CLIPS[0]), 29 * 16_000), 16_000)
    (folder / "long.trans.txt").write_text("long 아주 긴 말\nfull 꽉 찬 말\n", "utf-8")
    run = whisper_run("train.max_updates=1", corpus=tmp_path / "corpus")
    dataset = SpeechTask.set_up(run.recipe(), 1).train_set
    assert "Leaving out 1 training clips" in capsys.readouterr().err
    assert max(dataset.lengths(epoch).source.max() for epoch in range(20)) == 3000


@pytest.mark.parametrize(("threshold", "dropped"), [(0, True), (1, False)])
def test_doubtful_text_is_dropped_when_whisper_hears_no_speech(published, threshold, dropped):
    trained = load_trained(published, [f"decode.max_no_speech={threshold}", QUICK])
    best = hypotheses_of(trained.model, batch_of(trained, [samples_of(CLIPS[0])]))[0][0]
    assert (best.ids == []) == dropped


def test_a_transcript_that_spells_a_special_token_stays_text(published):
    tokenizer = load_trained(published).task.tokenizer
    assert tokenizer.decode(tokenizer.encode("끝 <|endoftext|> 아님")) == "끝 <|endoftext|> 아님"


@pytest.mark.parametrize(
    "setting", ["text.unit=jamo", "features.mels=128", "criterion.ctc_weight=0.3", "decode.ctc_weight=0.5"]
)
def test_a_setting_that_clashes_with_whisper_is_refused(published, setting):
    with pytest.raises(KospeechError, match=setting):
        load_recipe("whisper", [f"model.pretrained={published}", setting])


@pytest.mark.parametrize("damaged", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_folder_is_named(published, damaged, tmp_path):
    folder = shutil.copytree(published, tmp_path / "whisper")
    (folder / damaged).write_bytes((published / damaged).read_bytes()[:100])
    with pytest.raises(KospeechError, match=str(folder)):
        load_trained(folder)


def test_without_the_extra_or_the_network_the_message_says_what_to_do(cli, monkeypatch):
    def offline(*_, **__):
        raise OSError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    command = "transcribe", "--checkpoint", "openai/whisper-medium", CLIPS[0]
    assert "hf download openai/whisper-medium" in cli(*command, status=2).err
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "kospeech[whisper]" in cli(*command, status=2).err


@pytest.mark.parametrize(("first", "then"), [(2, 0), (0, 2), (2, 4)])
def test_init_from_keeps_the_tuning_whatever_the_lora_rank(first, then, whisper_run):
    earlier, later = (
        whisper_run(f"model.lora_rank={first}"),
        whisper_run(f"model.lora_rank={then}", name="later"),
    )
    earlier.train("train.max_updates=2")
    later.train(f"train.init_from={earlier.last}", "train.max_updates=1", "optimizer.lr=1e-12")
    torch.testing.assert_close(
        *(load_trained(run.last).model.network.standard_weights() for run in (earlier, later))
    )


def test_a_published_model_exports_to_a_checkpoint_of_ours(published, cli):
    cli("export", "--checkpoint", published, "--out", "whisper.pt")
    assert_logits_match(load_trained("whisper.pt"), published, [samples_of(CLIPS[0])])


def test_a_run_first_scores_the_untuned_model_with_its_pad(whisper_run, published, store, cli):
    result = whisper_run("train.max_updates=1").train()
    search = "decode.max_tokens_per_second=5", "--split=dev", "--json"
    untuned = json.loads(cli("eval", "--checkpoint", published, "--data", store, *search).out)
    assert result.start_score == untuned["cer"]


def test_text_past_the_last_position_is_named_and_a_dev_clip_past_the_window_is_heard_whole(
    whisper_run, tmp_path, capsys, cli, monkeypatch
):
    monkeypatch.setattr("kospeech.whisper.tokens.WhisperTokenizer.decode", lambda *_: "네")
    recordings(tmp_path / "source", {"train/short": "네", "train/wordy": "가나다" * 50})
    source = recordings(tmp_path / "source", {"dev/endless": "네"}, seconds=31)
    plain = "data.test_share=0", "decode.max_tokens_per_second=1", "decode.vad=false"
    (run := whisper_run("train.max_updates=1", *plain, corpus=source)).train()
    printed = capsys.readouterr().err
    assert (
        "more than the 444 tokens that the decoder has positions for, so their ends are learnt badly: wordy."
        in printed
    )
    scored = json.loads(cli("eval", "--checkpoint", run.last, "--split=dev", "--out=scored", "--json").out)
    pieces = kospeech.load(run.last).recognize(next((source / "dev").glob("endless.[!t]*")))
    assert len(pieces.segments) > 1
    assert (tmp_path / "scored/dev.hyp").read_text("utf-8") == f"endless :: {pieces.text}\n"
    assert run.state()["scores"][1] == scored["cer"]
