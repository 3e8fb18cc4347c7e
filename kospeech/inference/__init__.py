"""Using a trained model: card → back end → recogniser. Nothing here needs a task, a recipe or a corpus."""

from kospeech.inference.backends.backend import Backend, CardBackend, open_backend
from kospeech.inference.backends.torch import SpeechModel
from kospeech.inference.card import ModelCard
from kospeech.inference.live.stream import Stream, StreamUpdate
from kospeech.inference.loading import SavedModel
from kospeech.inference.recognizer import Recognizer
from kospeech.inference.transcript import Segment, Transcript, Word

__all__ = [
    "Backend",
    "CardBackend",
    "ModelCard",
    "Recognizer",
    "SavedModel",
    "Segment",
    "SpeechModel",
    "Stream",
    "StreamUpdate",
    "Transcript",
    "Word",
    "open_backend",
]
