"""A checkpoint for inference only."""

from typing import Any

from torch import Tensor

from kospeech.export.contents import card_for_others
from kospeech.export.format import EXPORT_FORMATS, ExportFormat
from kospeech.files.outputs import OutputGuard
from kospeech.formats.checkpoints import Checkpoint


@EXPORT_FORMATS.register("kospeech")
class CheckpointExport(ExportFormat):
    """A card and the weights, with no history."""

    opens_again = True

    def claim(self, guard: OutputGuard) -> None:
        guard.claim(self.out, "an export")

    def write(self, model: Any) -> None:
        weights = model.network.state_dict()
        Checkpoint(card_for_others(model.card), _halved(weights) if self.half else weights).save(self.out)


def _halved(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Weights that are tied stay one tensor, so that they are stored once."""
    made: dict[tuple, Tensor] = {}
    return {
        name: made.setdefault((one.data_ptr(), one.shape, one.stride()), one.half())
        if one.is_floating_point()
        else one
        for name, one in weights.items()
    }
