"""The architectures."""

# Importing a module registers what it defines.
from kospeech.models.encoders import conformer, listener, streaming  # noqa: F401
from kospeech.models.encoders.encoder import ENCODERS, Encoder
from kospeech.models.heads import speller, transformer  # noqa: F401
from kospeech.models.heads.ctc import CtcHead, LinearCtc
from kospeech.models.heads.decoder import DECODERS, Advance, Decoder, DecoderState
from kospeech.models.heads.head import HEADS, Head, LossOptions
from kospeech.models.model import MODELS, Model, ModelSection
from kospeech.models.subsampling import SUBSAMPLERS, Subsampler
from kospeech.tensors import Padded

__all__ = [
    "DECODERS",
    "ENCODERS",
    "HEADS",
    "MODELS",
    "SUBSAMPLERS",
    "Advance",
    "CtcHead",
    "Decoder",
    "DecoderState",
    "Encoder",
    "Head",
    "LinearCtc",
    "LossOptions",
    "Model",
    "ModelSection",
    "Padded",
    "Subsampler",
]
