"""A checkpoint for inference only."""

from dataclasses import replace

from torch import Tensor

from kospeech.export.format import EXPORT_FORMATS, ExportFormat
from kospeech.files.outputs import OutputGuard
from kospeech.inference import TrainedModel


@EXPORT_FORMATS.register("kospeech")
class CheckpointExport(ExportFormat):
    """It has no optimizer state, and has the search settings and the language model inside it."""

    opens_again = True

    def claim(self, guard: OutputGuard) -> None:
        guard.claim(self.out, "an export")

    def write(self, model: TrainedModel) -> None:
        checkpoint = model.checkpoint()
        weights = _halved(checkpoint.model) if self.half else checkpoint.model
        replace(checkpoint, model=weights).save(self.out, made_by="export")


def _halved(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Weights that are tied stay one tensor, so that they are stored once."""
    made: dict[tuple, Tensor] = {}
    return {
        name: made.setdefault((one.data_ptr(), one.shape, one.stride()), one.half())
        if one.is_floating_point()
        else one
        for name, one in weights.items()
    }
