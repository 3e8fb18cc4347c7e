"""Using a trained model. Nothing here needs a task, a recipe or a corpus."""

from kospeech.inference.backends.backend import Backend
from kospeech.inference.backends.torch import TorchBackend, open_backend
from kospeech.inference.live.stream import Stream, StreamUpdate
from kospeech.inference.loading import SavedModel, TrainedModel
from kospeech.inference.output.transcript import Segment, Transcript, Word
from kospeech.inference.recognizer import Recognizer
from kospeech.inference.speech_model import SpeechModel

__all__ = [
    "Backend",
    "Recognizer",
    "SavedModel",
    "Segment",
    "SpeechModel",
    "Stream",
    "StreamUpdate",
    "TorchBackend",
    "TrainedModel",
    "Transcript",
    "Word",
    "open_backend",
]
