"""The architectures."""

from kospeech.models.encoders import ENCODERS, Encoder
from kospeech.models.heads import DECODERS, HEADS, CtcHead, Decoder, Head, LinearCtc, LossOptions
from kospeech.models.heads.decoder import Advance, DecoderState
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
