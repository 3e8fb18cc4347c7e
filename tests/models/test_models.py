from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from kospeech.models import Padded
from kospeech.models.attention import Rotation
from kospeech.models.encoders.listener import BidirectionalLayer
from kospeech.models.layers import Dropout
from kospeech.models.normalization import OverTime
from kospeech.models.subsampling import _zero_padding
from kospeech.tensors import Batch, model_input, pad
from kospeech.tensors.batch import FRAMES_ROUNDED_TO
from tests.models.zoo import ARCHITECTURES, build, hypotheses_of, random_batch, recognition

every_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)
with_decoder = pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if "ctc" not in name])


def gradients(task, model, batches):
    model.zero_grad()
    total = sum(task.loss(model, batch).total for batch in batches)
    total.backward()
    return total, torch.cat([weight.grad.flatten() for weight in model.parameters()])


@every_architecture
def test_loss_and_gradients_are_the_same_alone_and_in_a_padded_batch(architecture):
    (task, model), batch = build(architecture), random_batch()
    together = gradients(task, model, [batch])
    alone = gradients(task, model, [batch.take([row]) for row in range(len(batch))])
    torch.testing.assert_close(together, alone, atol=2e-4, rtol=1e-4)


@every_architecture
def test_rounding_the_frames_up_as_on_a_gpu_changes_nothing(architecture, monkeypatch):
    (task, model), batch = build(architecture), random_batch()
    plain = gradients(task, model, [batch])
    monkeypatch.setitem(FRAMES_ROUNDED_TO, "cpu", 64)
    assert model_input(batch, task.front_end).source.size(1) == 128
    torch.testing.assert_close(gradients(task, model, [batch]), plain, atol=2e-4, rtol=1e-4)


@every_architecture
@pytest.mark.parametrize("beam", [1, 3])
def test_hypotheses_are_the_same_alone_and_in_a_padded_batch(architecture, beam):
    (task, model), batch = build(architecture, f"decode.beam={beam}"), random_batch()
    search = partial(hypotheses_of, recognition(task, model))
    for row, together in enumerate(search(batch)):
        (alone,) = search(batch.take([row]))
        assert [one.ids for one in together] == [one.ids for one in alone]
        assert [one.score for one in together] == pytest.approx([one.score for one in alone], abs=1e-3)


@with_decoder
def test_stepping_through_a_target_equals_reading_it_whole(architecture):
    (task, model), batch = build(architecture), random_batch()
    encoded = recognition(task, model).encode(batch)
    state, steps = model.decoder.start(encoded), []
    for tokens in batch.targets.split(1, dim=1):
        logits, state, _ = model.decoder.advance(state, tokens)
        steps.append(logits)
    torch.testing.assert_close(
        torch.cat(steps, 1), model.decoder(batch.targets, encoded), atol=1e-4, rtol=1e-4
    )


@with_decoder
def test_attention_falls_on_real_steps_only(architecture):
    (task, model), batch = build(architecture), random_batch()
    encoded = recognition(task, model).encode(batch)
    weights = model.decoder.attention_weights(batch.targets, encoded)
    torch.testing.assert_close((weights * encoded.valid[:, None]).sum(-1), torch.ones(batch.targets.shape))


@every_architecture
def test_the_training_path_computes_what_the_fused_inference_path_does(architecture):
    (task, model), batch = build(architecture), random_batch()
    with torch.no_grad():
        fused = task.loss(model, batch).total
    torch.testing.assert_close(task.loss(model, batch).total, fused)


def test_with_no_teacher_forcing_the_decoder_reads_only_its_own_guesses():
    (task, model), batch = build("las"), random_batch()
    encoded, other = recognition(task, model).encode(batch), batch.targets.clone()
    other[:, 1:] = 0
    assert torch.equal(model.decoder(batch.targets, encoded, 0.0), model.decoder(other, encoded, 0.0))
    assert not torch.equal(model.decoder(batch.targets, encoded), model.decoder(other, encoded))


def test_masks_come_from_lengths_and_not_from_the_pad_id():
    (task, model), batch = build("las"), random_batch()
    repadded = replace(batch, targets=batch.targets.masked_fill(batch.targets == task.tokenizer.pad, 0))
    torch.testing.assert_close(task.loss(model, batch).total, task.loss(model, repadded).total)


def test_a_text_too_long_for_its_audio_is_counted_and_leaves_the_loss_finite():
    task, model = build("las")
    source = pad([np.ones((9, 16)), np.ones((9, 16))], 0, np.float16)
    loss = task.loss(
        model, Batch(["fits", "long"], *source, *pad([np.array([1, 2, 3]), np.array([1, 1, 3])], 0, np.int64))
    )
    assert loss.counts == {"too_short_for_ctc": 1}
    assert loss.total.isfinite()


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_padded_bidirectional_layer_equals_torch_s_packed_one(cell):
    layer = BidirectionalLayer(cell, 3, 4).double()
    packed = type(layer.forwards)(3, 4, batch_first=True, bidirectional=True).double()
    reverse = {f"{name}_reverse": weight for name, weight in layer.backwards.state_dict().items()}
    packed.load_state_dict(layer.forwards.state_dict() | reverse)
    values, lengths = torch.randn(3, 6, 3, dtype=torch.float64, requires_grad=True), torch.tensor([6, 1, 4])
    rnn = torch.nn.utils.rnn
    expected = rnn.pad_packed_sequence(
        packed(rnn.pack_padded_sequence(values, lengths, True, False))[0], True
    )[0]
    ours = layer(values, lengths) * Padded(values, lengths).valid[..., None]
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), values) for out in (ours, expected)))


def test_zeroing_padding_behind_autograd_s_back_keeps_gradients_right():
    maps, lengths = torch.randn(2, 2, 5, 3, dtype=torch.float64, requires_grad=True), torch.tensor([5, 2])
    assert torch.autograd.gradcheck(lambda values: _zero_padding(values.clone(), lengths).relu_(), maps)


def test_dropout_drops_at_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.3)(torch.ones(8, 50_001))
    assert (dropped == 0).float().mean(1).tolist() == pytest.approx([0.3] * 8, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_tied_embeddings_are_one_weight():
    decoder = build("conformer")[1].decoder
    assert decoder.output.weight is decoder.embedding.weight


def test_the_gradients_that_are_written_out_are_right():
    values = torch.randn(2, 5, 4, dtype=torch.float64, generator=torch.manual_seed(0), requires_grad=True)
    weight, bias = torch.randn(2, 4, dtype=torch.float64, requires_grad=True)
    over_time = OverTime(torch.arange(5) < torch.tensor([[5], [2]]))
    assert torch.autograd.gradcheck(over_time, values)
    assert torch.autograd.gradcheck(over_time, (values, weight, bias))
    assert torch.autograd.gradcheck(Rotation(5, 4, values), values)


def test_normalising_over_time_is_instance_normalisation_of_the_real_steps():
    values = 3 + torch.randn(2, 9, 4, generator=torch.manual_seed(0))
    found = OverTime(torch.arange(9) < torch.tensor([[9], [4]]))(values)
    expected = torch.nn.functional.instance_norm(values[1:, :4].mT, eps=1e-3).mT
    torch.testing.assert_close(found[1:, :4], expected)
