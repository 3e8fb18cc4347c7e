import pytest
import torch

from kospeech.optim import OPTIMIZERS, SCHEDULES
from kospeech.optim.muon import orthogonalize


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cosine", [0.5, 1, 0.7525, 0.01]),
        ("inverse_sqrt", [0.5, 1, 0.5, 0.1**0.5]),
        ("three_stage", [0.5, 1, 1, 0.01]),
    ],
)
def test_a_schedule_warms_up_and_ends_with_its_budget(name, expected):
    schedule = SCHEDULES[name](SCHEDULES[name].Settings())
    assert [schedule(progress) for progress in (0.05, 0.1, 0.4, 1)] == pytest.approx(expected)


@pytest.mark.parametrize("name", list(OPTIMIZERS))
def test_an_optimizer_fits_a_linear_map(name):
    torch.manual_seed(0)
    model, inputs = torch.nn.Linear(6, 4), torch.randn(50, 6)
    optimizer = OPTIMIZERS[name](OPTIMIZERS[name].Settings(lr=0.02), model)
    for _ in range(300):
        model.zero_grad()
        loss = (model(inputs) - inputs[:, :4] - 1).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 0.01


@pytest.mark.parametrize("shape", [(2, 8, 30), (2, 30, 8)])
def test_orthogonalizing_brings_every_singular_value_near_one(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalize(1000 * torch.randn(shape)))
    assert 0.6 < values.min() < values.max() < 1.25
