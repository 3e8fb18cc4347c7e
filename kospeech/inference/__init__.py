"""Using a trained model. Nothing here needs a task, a recipe or a corpus."""

from kospeech.inference.backend import Backend
from kospeech.inference.live.stream import Stream, StreamUpdate
from kospeech.inference.loading import SavedModel, TrainedModel
from kospeech.inference.recognizer import Recognizer
from kospeech.inference.speech_model import SpeechModel
from kospeech.inference.torch_backend import TorchBackend, open_backend
from kospeech.inference.transcript import Segment, Transcript, Word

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
