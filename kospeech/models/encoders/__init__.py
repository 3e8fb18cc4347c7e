"""Encoders, which read the frames. Importing a module registers what it defines."""

from kospeech.models.encoders import conformer, listener, streaming, transformer
from kospeech.models.encoders.encoder import ENCODERS, Encoder, EncoderSection

__all__ = ["ENCODERS", "Encoder", "EncoderSection", "conformer", "listener", "streaming", "transformer"]
