"""CTC's charge for tokens that are written where a clip is quiet."""

from itertools import groupby, product

import pytest
import torch

from kospeech import KospeechError
from kospeech.models import LinearCtc, LossOptions
from kospeech.models.heads.ctc import quietness
from kospeech.tensors import Batch, Padded
from kospeech.training import load_recipe
from tests.models.zoo import TOKENIZER, build, random_batch


def test_the_loss_and_its_gradient_are_those_of_every_path_with_its_charge():
    torch.manual_seed(0)
    head, steps = LinearCtc(3, 2).double(), torch.randn(1, 5, 3, dtype=torch.double)
    source = torch.tensor([-1.5] * 8 + [1.0] * 12, dtype=torch.double).view(1, 20, 1)
    costs = 4 * quietness(source, 5)[0]
    torch.testing.assert_close(costs, torch.tensor([2.8, 4 * (2 / 3 - 0.3), 0, 0, 0], dtype=torch.double))
    batch = Batch(["a"], source, torch.tensor([20]), torch.tensor([[0, 1]]), torch.tensor([2]))
    loss = head.target_loss(
        Padded(steps, torch.tensor([5])), batch, TOKENIZER, LossOptions(silence_penalty=4)
    ).total

    scores = head(steps[0]).log_softmax(-1)
    paths = [
        path for path in product(range(3), repeat=5) if [t for t, _ in groupby(path) if t != 2] == [0, 1]
    ]
    totals = [scores[range(5), path].sum() - costs[torch.tensor(path) != 2].sum() for path in paths]
    expected = -torch.stack(totals).logsumexp(0)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, head.weight) for one in (loss, expected)))


def test_a_clip_is_charged_alike_alone_and_in_a_batch():
    (task, model), batch = build("conformer", "criterion.silence_penalty=4"), random_batch()
    batch.source[:, :12] -= 3
    together = task.loss(model, batch).total
    torch.testing.assert_close(together, sum(task.loss(model, batch.take([row])).total for row in range(5)))
    assert together > build("conformer")[0].loss(model, batch).total


def test_it_is_only_for_features_whose_mean_is_zero():
    assert not load_recipe("small_corpus", ["features.name=whisper"]).criterion.silence_penalty
    with pytest.raises(KospeechError, match=r"needs features\.name=log_mel"):
        load_recipe(None, ["features.name=whisper", "criterion.silence_penalty=1"])
