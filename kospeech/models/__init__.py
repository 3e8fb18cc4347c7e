"""The architectures. Importing a module registers what it defines."""

from kospeech.models import (
    conformer,
    listener,
    speller,
    text_to_text,
    transformer_decoder,
    transformer_encoder,
    whisper,
)
from kospeech.models.decoder import DECODERS, Decoder
from kospeech.models.encoder import ENCODERS, Encoder
from kospeech.models.layers import Padded
from kospeech.models.model import MODELS, Model, ModelSection
from kospeech.models.subsampling import SUBSAMPLERS, Subsampler

__all__ = [
    "DECODERS",
    "ENCODERS",
    "MODELS",
    "SUBSAMPLERS",
    "Decoder",
    "Encoder",
    "Model",
    "ModelSection",
    "Padded",
    "Subsampler",
    "conformer",
    "listener",
    "speller",
    "text_to_text",
    "transformer_decoder",
    "transformer_encoder",
    "whisper",
]
