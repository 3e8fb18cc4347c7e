"""The exchange of gradients between two Gloo ranks, with a bucket for every weight."""

from dataclasses import replace

import torch
import torch.distributed as dist

from kospeech.training.distributed import exchange
from kospeech.training.distributed.ranks import Ranks
from kospeech.training.run.updating import Updater
from tests.models.zoo import build, random_batch
from tests.support import ROOT, finish, torchrun

CPU = torch.device("cpu")


def test_buckets_leave_during_the_backward_pass_and_survive_a_lack_of_memory_in_it():
    assert finish(torchrun("-m", "tests.training.test_exchange", cwd=ROOT)).count("The sums are right") == 2


def updater_for(ranks):
    task, model = build("las", "criterion.ctc_weight=0", "optimizer.weight_decay=0.5")  # CTC goes unused.
    return Updater(task, model, task.settings, CPU, "fp32", ranks)


def run_rank(ranks):
    exchange.BUCKET_BYTES = 1
    alone, paired = updater_for(Ranks()), updater_for(ranks)
    sent, all_reduce, sent_by_the_first_layer, failures = [], dist.all_reduce, [], []
    dist.all_reduce = lambda *arguments, **options: sent.append(1) or all_reduce(*arguments, **options)

    def at_the_first_layer(_):
        sent_by_the_first_layer.append(len(sent))
        if failures:
            raise failures.pop()

    paired.model.subsampler.layers[0].weight.register_hook(at_the_first_layer)
    halves = random_batch().split(2)
    nothing = replace(halves[1], ids=[])
    weights = len(list(paired.model.parameters()))
    for batches, failing in [
        (halves, None),
        (halves, None),
        (halves, 0),
        ([halves[0], nothing], None),
        (halves, 1),
    ]:
        sent.clear()
        sent_by_the_first_layer.clear()
        failures[:] = [torch.OutOfMemoryError()] * (failing == ranks.rank)
        expected = alone.update(batches, [0, 0], 1e-3)[1]
        found = paired.update(ranks.share(batches), [0], 1e-3)[1]
        assert found.ids == expected.ids
        assert abs(found.sums["grad_norm"] / expected.sums["grad_norm"] - 1) < 1e-3
        assert len(sent) == weights * (1 if failing is None else 2)
    assert sent_by_the_first_layer[0] >= weights - 2
    torch.testing.assert_close(paired.model.state_dict(), alone.model.state_dict(), atol=2e-3, rtol=0)
    assert torch.equal(paired.model.ctc.weight, updater_for(Ranks()).model.ctc.weight)
    print("The sums are right")


if __name__ == "__main__":
    with (own := Ranks.from_environment()).connected(CPU):
        run_rank(own)
