"""Writing a trained model for use elsewhere. Importing a module registers what it defines."""

from kospeech.export.checkpoint import CheckpointExport
from kospeech.export.format import EXPORT_FORMATS, ExportFormat

EXPORT_FORMATS.lazy("onnx", "kospeech.export.onnx")
EXPORT_FORMATS.lazy("huggingface", "kospeech.whisper")
EXPORT_FORMATS.lazy("ctranslate2", "kospeech.whisper")

__all__ = ["EXPORT_FORMATS", "CheckpointExport", "ExportFormat"]
