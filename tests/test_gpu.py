"""What only a GPU can show. `benchmarks/gpu_check.py` runs these."""

import json
import math

import pytest
import torch

import kospeech
from kospeech.data import Loader
from kospeech.hardware import DTYPES, autocast, compile_layers, pick_precision
from kospeech.tasks import SpeechTask, model_input
from kospeech.training import load_recipe, train
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.updating import Updater
from tests.models.zoo import ARCHITECTURES, build, hypotheses_of, random_batch, recognition, texts_of
from tests.support import HARD, NO_DROPOUT, copy_sample, finish, noise, read_jsonl
from tests.whisper.conftest import publish

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GPU = torch.device("cuda")
ON_GPU = "train.device=cuda"


@pytest.fixture(autouse=True)
def full_precision():
    """By default cuDNN rounds fp32 to TF32, which would hide a real disagreement."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def loss_and_gradient(task, model, device, precision="fp32"):
    model.to(device).zero_grad()
    with autocast(device, precision):
        loss = task.loss(model, random_batch().to(device)).total
    loss.backward()
    return loss.detach().cpu(), torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_losses_gradients_and_hypotheses_agree_with_the_cpu_s(architecture):
    task, model = build(architecture, "decode.beam=3", "decode.precision=fp32")
    on_cpu = (
        loss_and_gradient(task, model, torch.device("cpu")),
        texts_of(recognition(task, model), random_batch()),
    )
    torch.testing.assert_close(loss_and_gradient(task, model, GPU), on_cpu[0], atol=2e-3, rtol=2e-3)
    assert texts_of(recognition(task, model.eval()), random_batch()) == on_cpu[1]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_mixed_precision_points_the_same_way(architecture):
    task, model = build(architecture)
    exact, reduced = (loss_and_gradient(task, model, GPU, p) for p in ("fp32", pick_precision("auto", GPU)))
    assert reduced[0].item() == pytest.approx(exact[0].item(), rel=0.03)
    assert torch.cosine_similarity(exact[1], reduced[1], dim=0) > 0.98


def test_the_loader_s_workers_copy_batches_to_the_gpu(new_run):
    task = SpeechTask.set_up(new_run().recipe(), 1)
    plan = list(torch.arange(24).numpy().reshape(-1, 3))
    plain, uploaded = (Loader(task.train_set, device=device).load(plan) for device in (None, GPU))
    for on_cpu, on_gpu in zip(plain, uploaded, strict=True):
        for ours, theirs in zip(travelling(on_gpu), travelling(on_cpu), strict=True):
            assert ours.is_cuda
            assert torch.equal(ours.cpu(), theirs)


def travelling(batch):
    drawn = batch.augmentation
    return batch.source, batch.targets, drawn.bands, drawn.hidden_frames, drawn.hidden_bands


@pytest.mark.parametrize("architecture", ["las", "conformer"])
def test_a_gpu_decodes_in_half_precision_unless_told_otherwise(architecture):
    seen, scores = [], []
    for precision in ("auto", "fp32"):
        task, model = build(architecture, "decode.beam=3", f"decode.precision={precision}")
        model.ctc.register_forward_hook(lambda _, __, logits: seen.append(logits.dtype.itemsize))
        scores.append(
            [found[0].score for found in hypotheses_of(recognition(task, model.to(GPU)), random_batch())]
        )
    assert seen == [4 if pick_precision("auto", GPU) == "fp32" else 2, 4]
    assert scores[0] == pytest.approx(scores[1], rel=0.05)


@pytest.mark.parametrize("architecture", ["pyramidal_gru", "conformer"])
def test_an_update_waits_for_the_gpu_once(architecture):
    task, model = build(architecture, "criterion.ctc_weight=0")
    updater = Updater(task, model.to(GPU), task.settings, GPU, pick_precision("auto", GPU), Ranks())
    for _ in range(10):  # Until the loss scaler has found its range.
        updater.update([random_batch()], [0], rate=0.0)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with pytest.warns(UserWarning, match="synchroniz") as waits:
            updater.update([random_batch(), random_batch()], [0, 1], rate=0.0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(waits) == 1


def test_a_live_stream_hears_what_it_does_on_the_cpu(new_run):
    (run := new_run(*ARCHITECTURES["streaming"], "train.max_updates=1", "decode.lm=transcripts")).train()
    clip, heard = torch.rand(20_000, generator=torch.Generator().manual_seed(0)) - 0.5, []
    for device, precision in [("cpu", "fp32"), ("cuda", "fp32"), ("cuda", "auto")]:
        recognizer = kospeech.load(run.last, f"decode.precision={precision}", device=device)
        backend, stream = recognizer.backend, recognizer.stream()
        frames = backend.front_end.extract(clip.numpy())
        with torch.no_grad():
            steps, _ = backend.encode_chunk(frames[64:], backend.encode_chunk(frames[:64], None)[1])
        heard.append((steps.cpu(), stream.feed(clip).partial, [one.text for one in stream.finish().finals]))
    assert heard[1][1:] == heard[0][1:]
    torch.testing.assert_close(heard[1][0], heard[0][0], atol=2e-3, rtol=2e-3)
    torch.testing.assert_close(heard[2][0], heard[0][0], atol=0.15, rtol=0)


def test_compiled_layers_give_the_plain_ones_gradients():
    task, model = build("conformer")
    plain = loss_and_gradient(task, model, GPU)
    compile_layers(model)
    torch.testing.assert_close(loss_and_gradient(task, model, GPU), plain, atol=2e-3, rtol=2e-3)


def test_a_resume_ends_close_to_an_unbroken_run_and_its_checkpoint_scores_alike_on_a_cpu(new_run, cli):
    run = new_run(ON_GPU, "train.precision=fp32")
    run.train()
    unbroken = run.weights()
    for path in (run.last, run.best, run.folder / "checkpoint_12.pt"):
        path.unlink()
    run.train()
    torch.testing.assert_close(run.weights(), unbroken, atol=2e-3, rtol=0)
    scores = [
        cli("eval", "--checkpoint", run.last, "--json", f"train.device={d}").out for d in ("cuda", "cpu")
    ]
    assert json.loads(scores[0])["cer"] == pytest.approx(json.loads(scores[1])["cer"], abs=5)


def test_a_real_lack_of_memory_splits_the_batch_and_drops_nothing(new_run, capsys):
    recipe = new_run(*NO_DROPOUT, "model.subsampler={name: vgg, channels: 256}", "features.mels=128").recipe()
    task = SpeechTask.set_up(recipe, 1)
    batch = task.train_set.fetch(torch.arange(25).repeat(4).numpy(), 0)
    updater = Updater(task, task.build_model().to(GPU), recipe, GPU, "fp32", Ranks())
    torch.cuda.reset_peak_memory_stats()
    _, roomy = updater.update([batch], [0], rate=0.0)
    needed = torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        0.3 * needed / torch.cuda.get_device_properties(0).total_memory
    )
    try:
        outcome, cramped = updater.update([batch], [0], rate=0.0)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory" in capsys.readouterr().err
    assert (outcome, cramped.ids) == ("applied", roomy.ids)
    assert cramped.sums["grad_norm"] == pytest.approx(roomy.sums["grad_norm"], rel=0.01)


@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_mixed_precision_trains_with_an_automatic_batch_size(new_run, precision, tmp_path):
    corpus = copy_sample(tmp_path / "more", {"train": 300, "dev": 2, "test": 1})
    run = new_run(ON_GPU, f"train.precision={precision}", "batching.max_seconds=auto", corpus=corpus)
    run.train("train.max_updates=60", "optimizer.lr=5e-3")
    losses = [line["loss"] for line in run.metrics("train")]
    assert all(map(math.isfinite, losses))
    assert losses[-1] < 0.8 * losses[0]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there are not two GPUs")
def test_two_gpus_use_every_utterance_once(new_run):
    run = new_run(ON_GPU, "train.precision=fp32", "train.max_epochs=2")
    finish(run.start(torchrun=["--nproc-per-node=2"]))
    assert sum(line["utterances"] for line in run.metrics("train")) == 50


def test_noise_rooms_and_features_agree_with_the_cpu_s_and_never_wait_for_the_gpu(new_run):
    task = SpeechTask.set_up(new_run(*HARD).recipe(), 1)
    plan = [torch.arange(12).numpy()]
    on_cpu, on_gpu = (next(Loader(task.train_set, device=device).load(plan)) for device in (None, GPU))
    model_input(on_gpu, task.front_end)  # The first batch also uploads the sounds.
    torch.cuda.set_sync_debug_mode("error")
    try:
        heard = model_input(on_gpu, task.front_end).source
    finally:
        torch.cuda.set_sync_debug_mode("default")
    expected = model_input(on_cpu, task.front_end).source
    assert (heard[:, : expected.size(1)].cpu() - expected).abs().mean() < 0.01


def test_a_pretrained_listener_trains_from_its_stored_output(new_run, tmp_path):
    folder = publish(tmp_path / "whisper")
    layers = "frozen_layers: 1, cached_pad: true, new_layers: 1"
    encoder = f"model.encoder={{name: whisper, pretrained: {folder}, {layers}}}"
    plain = "augment.speed=0", "augment.warp=0", "features.mels=80", "data.store_frozen=true"
    run = new_run(ON_GPU, encoder, *plain, "train.frozen_updates=2", "train.max_updates=6")
    run.train()
    assert all(math.isfinite(line["loss"]) for line in run.metrics("train"))


def test_whispers_frozen_layers_are_kept_in_half_precision(new_run, tmp_path):
    whisper = (
        f"model={{name: whisper, pretrained: {publish(tmp_path / 'w')}, lora_rank: 2, adapters_only: true}}"
    )
    run = new_run(
        ON_GPU, whisper, "features.mels=80", "text.unit=whisper", "train.gradient_checkpointing=true"
    )
    task, precision = SpeechTask.set_up(run.recipe(), 1), pick_precision("auto", GPU)
    model = Updater(task, task.build_model().to(GPU), task.settings, GPU, precision, Ranks()).model
    assert model.encoder.network.layers[0].fc1.base_layer.weight.dtype == DTYPES[precision]
    run.train("train.max_updates=3")
    assert {weight.dtype for weight in run.weights().values()} == {torch.float32}
    assert any(
        weight.any()
        for name, weight in run.weights().items()
        if "encoder.network" in name and "lora_B" in name
    )


def test_whisper_turbos_settings_go_through_an_evaluation(corpus, tmp_path):
    """A random model doubts its text, so it is also asked whether it hears speech."""
    own = f"model.pretrained={publish(tmp_path / 'w')}", f"data.corpus={corpus}", f"run.dir={tmp_path}/run"
    quick = "train.max_updates=2", "decode.max_tokens_per_second=3", f"data.cache_dir={tmp_path}/cache"
    result = train(load_recipe("whisper_turbo", [ON_GPU, *own, *quick]))
    assert [line["split"] for line in read_jsonl(tmp_path / "run/metrics.jsonl")] == ["start", "train", "dev"]
    assert kospeech.load(result.best_checkpoint).backend.device.type == "cuda"


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_whisper_with_the_cached_pad_hears_what_it_does_on_the_cpu(tmp_path, precision):
    settings, clips = ["decode.max_tokens_per_second=3", "decode.max_no_speech=1"], [noise(1), noise(2.5)]
    model = publish(tmp_path / "w")
    on_cpu = kospeech.load(model, *settings, "decode.precision=fp32", device="cpu").backend
    on_gpu = kospeech.load(model, *settings, f"decode.precision={precision}", device="cuda").backend
    assert on_gpu.network.encoder.network.layers[0].fc1.weight.dtype == DTYPES[pick_precision(precision, GPU)]
    ours, theirs = ([one.confidence for one in backend.decode(clips)] for backend in (on_gpu, on_cpu))
    assert ours == pytest.approx(theirs, rel=1e-3 if precision == "fp32" else 0.3)
