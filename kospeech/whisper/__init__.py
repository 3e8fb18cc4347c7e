"""OpenAI's Whisper: its network, features, tokens and formats. Importing this package registers them."""

from kospeech.whisper.cached_pad_backend import CachedPadBackend
from kospeech.whisper.ctranslate2_backend import CTranslate2Backend
from kospeech.whisper.export import CTranslate2Export, HuggingFaceExport
from kospeech.whisper.features import WhisperMel
from kospeech.whisper.listener import WhisperListener
from kospeech.whisper.model import Whisper
from kospeech.whisper.published import published_card
from kospeech.whisper.tokens import WhisperTokenizer

__all__ = [
    "CTranslate2Backend",
    "CTranslate2Export",
    "CachedPadBackend",
    "HuggingFaceExport",
    "Whisper",
    "WhisperListener",
    "WhisperMel",
    "WhisperTokenizer",
    "published_card",
]
