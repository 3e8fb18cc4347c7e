"""The pieces that a caller feeds to a stream, made into 16 kHz mono with no seam between them."""

import numpy as np
import torch

from kospeech.audio.io.conversion import Converter, as_block, join
from kospeech.audio.io.piped import TELLING_BYTES, is_file
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings
from kospeech.audio.io.recordings import decode_raw
from kospeech.errors import KospeechError
from kospeech.inference.samples import check_range, check_rate, checked_values

Piece = bytes | bytearray | memoryview | np.ndarray | torch.Tensor


class Pieces:
    """Without a `sample_rate`, arrays are at 16 kHz, and bytes at `audio.pcm_rate`."""

    def __init__(self, settings: AudioSettings, sample_rate: int | None) -> None:
        if settings.channel == "each":
            raise KospeechError(
                "A stream hears one channel, so audio.channel cannot be each. Open one for every channel."
            )
        if sample_rate is not None:
            check_rate(sample_rate)
        self._settings, self._rate, self._spare = settings, sample_rate, b""
        self._converter, self._has_sound = Converter(SAMPLE_RATE, settings.channel), False
        self.seconds = 0.0

    def convert(self, piece: Piece, sample_rate: int | None) -> np.ndarray:
        """A piece that is refused changes nothing."""
        rate, spare = self._rate if sample_rate is None else sample_rate, self._spare
        if isinstance(piece, bytes | bytearray) or (isinstance(piece, memoryview) and piece.itemsize == 1):
            if not self.seconds and is_file(bytes(piece[:TELLING_BYTES])):
                raise KospeechError(
                    "These bytes begin a file. A stream takes samples, or PCM with no header."
                )
            piece, spare = decode_raw(spare + bytes(piece), self._settings)
            rate = self._settings.pcm_rate if rate is None else rate
        check_rate(rate := SAMPLE_RATE if rate is None else rate)
        block, converter = self._block(piece), self._converter
        if rate != converter.rate:
            converter = Converter(rate, self._settings.one_channel)
        samples = converter(block)
        earlier = [] if converter is self._converter else self._converter.rest()
        self._converter, self._spare = converter, spare
        self._has_sound, self.seconds = self._has_sound or bool(block.any()), self.seconds + len(block) / rate
        return join([*earlier, samples])

    def _block(self, piece: Piece) -> np.ndarray:
        """[time, channels]"""
        samples = checked_values(piece, "A piece should be bytes, or")
        if not self._has_sound:  # Only at the start, so that a quiet moment never ends a stream.
            check_range(samples, spare_bits=16)
        if samples.ndim == 2 and samples.shape[1] > max(len(samples), 2):  # As torchaudio has it.
            samples = samples.T
        return as_block(samples if samples.size else samples.ravel())

    def rest(self) -> np.ndarray:
        return join(self._converter.rest())
