"""Updates that two Gloo ranks share, against those of one process."""

from dataclasses import replace

import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

from kospeech.training.distributed.ranks import Ranks
from kospeech.training.updating import Updater
from tests.models.zoo import build, random_batch
from tests.support import ROOT, assert_identical, finish, torchrun

CPU = torch.device("cpu")


def test_ranks_agree_with_one_process_through_idleness_thawing_and_unused_heads():
    process = torchrun("-m", "tests.training.test_shared_updates", cwd=ROOT)
    assert finish(process).count("The updates are right") == 2


def updater_for(ranks):
    """CTC goes unused, and the subsampler counts as pretrained. A gradient of zero would decay either."""
    settings = "criterion.ctc_weight=0", "optimizer.weight_decay=0.5", "train.gradient_checkpointing=true"
    task, model = build("conformer", *settings, "optimizer.pretrained_lr=1e-3", "optimizer.eps=1e-4")
    model.pretrained_weights = lambda: list(model.subsampler.parameters())
    return Updater(task, model, task.settings, CPU, "fp32", ranks)


def run_rank(ranks):
    alone, paired, first = updater_for(Ranks()), updater_for(ranks), updater_for(Ranks()).model
    if not ranks.leads:  # Only the leader loads a run's first weights.
        torch.nn.init.zeros_(paired.model.ctc.weight)
    halves, exchanges = random_batch().split(2), []
    nothing = replace(halves[1], ids=[])

    def update(batches, frozen=False):
        exchanges.clear()
        expected = alone.update(batches, [0] * len(batches), 1e-3, frozen)
        own = ranks.share(batches)
        found = paired.update(own, [0] * len(own), 1e-3, frozen)
        assert (found[0], sorted(found[1].ids)) == (expected[0], sorted(expected[1].ids))
        torch.testing.assert_close(dict(found[1].sums), dict(expected[1].sums), atol=0, rtol=1e-4)
        torch.testing.assert_close(paired.model.state_dict(), alone.model.state_dict(), atol=1e-5, rtol=0)

    paired.backward(halves[0])  # As the sizing of batches does.
    paired.model.zero_grad()
    update(halves, frozen=True)
    paired._loss.register_comm_hook(
        None, lambda group, bucket: exchanges.append(1) or allreduce_hook(group, bucket)
    )
    update(halves[:1], frozen=True)
    assert_identical(paired.model.subsampler.state_dict(), first.subsampler.state_dict())
    for paired.pieces in (1, 2):
        for batches in (halves, [nothing, halves[1]], [*halves, nothing], [*halves, halves[1]], [nothing]):
            update(batches)
            assert len(exchanges) == 1
    assert not any(map(torch.equal, paired.model.subsampler.parameters(), first.subsampler.parameters()))
    assert_identical(paired.model.ctc.state_dict(), first.ctc.state_dict())
    print("The updates are right")


if __name__ == "__main__":
    with (own := Ranks.from_environment()).connected(CPU):
        run_rank(own)
