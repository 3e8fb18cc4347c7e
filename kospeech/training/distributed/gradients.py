"""A task's loss as the one `forward` that torch's `DistributedDataParallel` needs."""

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from kospeech.data import Batch
from kospeech.tasks import Task

Figures = dict[str, Tensor | float]
"""A batch's sums for the log. Those on the device have not been read yet."""


class TaskLoss(nn.Module):
    def __init__(self, task: Task, model: nn.Module, device: torch.device) -> None:
        super().__init__()
        self.task, self.model = task, model
        # A rank joins the exchange only when a gradient arrives. With no batch it makes one for this, since
        # even a gradient of zero would move a weight of the model that no rank has used.
        self.idle = nn.Parameter(torch.zeros((), device=device))

    def forward(self, batch: Batch | None) -> tuple[Tensor, Figures]:
        if batch is None:
            return 0 * self.idle, {}
        loss = self.task.loss(self.model, batch.to(self.idle.device))
        sums = {"loss": loss.total, **loss.parts, **loss.counts, "tokens": loss.tokens}
        # torch would await a gradient for every weight that an attached figure depends on.
        figures = {name: one.detach() if isinstance(one, Tensor) else one for name, one in sums.items()}
        return loss.total, figures | {"utterances": len(batch)}


def across_ranks(loss: nn.Module) -> DistributedDataParallel:
    """Give every rank the leader's weights, and from now on the mean of the ranks' gradients.

    Weights that will thaw must not be frozen yet. Those that no rank uses in an update get no gradient.
    """
    return DistributedDataParallel(loss, find_unused_parameters=True, gradient_as_bucket_view=True)
