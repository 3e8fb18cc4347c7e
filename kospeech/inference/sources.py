"""What a caller may give as audio, read as the spans of speech in it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import torch

from kospeech.audio.io.locator import FileContent
from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, count_channels, stream_audio, to_mono_16k
from kospeech.audio.speech import AudioSpan, cut_at_pauses
from kospeech.config import validate
from kospeech.console import warn
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.inference.samples import check_rate, checked_samples

Audio = str | os.PathLike | bytes | BinaryIO | FileContent | np.ndarray | torch.Tensor

LOUD_POWER = 10 ** (-45 / 10)
NEARLY_ALL = 0.9


class Source:
    """One recording, which counts the samples that have been read from it and those that held speech."""

    def __init__(
        self, audio: Audio, sample_rate: int | None, settings: AudioSettings, on_read: Callable[[float], None]
    ) -> None:
        check_rate(rate := SAMPLE_RATE if sample_rate is None else sample_rate)
        self._content, self._rate, self._settings = _content_of(audio), rate, settings
        if sample_rate is not None and not isinstance(self._content, np.ndarray):
            self._settings = validate(AudioSettings, settings.plain() | {"pcm_rate": int(sample_rate)})
        self.read, self.heard, self._energy, self._on_read = 0, 0, 0.0, on_read

    def spans(self, max_seconds: float, vad: bool, join: bool) -> Iterator[tuple[int | None, AudioSpan]]:
        """Each comes with its channel, if those are kept apart."""
        apart = self._settings.channel == "each"
        try:
            for channel in range(self._count_channels()) if apart else [self._settings.one_channel]:
                blocks = map(self._measure, self._blocks(channel))
                # The turns of a call are put in order by their times, so it is cut at every pause.
                for span in cut_at_pauses(blocks, max_seconds, vad, not apart, join and not apart):
                    self.heard += len(span.samples)
                    yield channel if apart else None, span
        except UnusableUtterance as error:
            if (
                isinstance(self._content, FileContent)
                and not self._content.name
                and error.reason == "unreadable audio"
            ):
                hint = "For 16-bit PCM with no header, give numpy.frombuffer(audio, 'int16')."
                raise UnusableUtterance(error.reason, f"{error.detail.rstrip('.')}. {hint}") from None
            raise
        self._warn_if_loud_and_skipped()

    def _count_channels(self) -> int:
        if isinstance(self._content, np.ndarray):
            return 1 if self._content.ndim == 1 else self._content.shape[1]
        return count_channels(self._content, self._settings)

    def _blocks(self, channel: int | None) -> Iterable[np.ndarray]:
        if isinstance(self._content, np.ndarray):
            return [to_mono_16k(self._content, self._rate, channel)]
        return stream_audio(self._content, self._settings.model_copy(update={"channel": channel}))

    def _measure(self, block: np.ndarray) -> np.ndarray:
        self.read += len(block)
        self._on_read(self.read / SAMPLE_RATE)
        self._energy += float(block.var()) * len(block) if len(block) else 0.0
        return block

    def _warn_if_loud_and_skipped(self) -> None:
        skipped = self.read - self.heard
        if skipped > NEARLY_ALL * self.read and self._energy > LOUD_POWER * self.read:
            warn(
                f"{self._content if isinstance(self._content, Path) else 'The audio'} is loud, but no speech "
                f"was found in {skipped / SAMPLE_RATE:,.1f} of its {self.read / SAMPLE_RATE:,.1f} "
                "seconds, which were skipped. To decode all of it, set decode.vad=false."
            )


def _content_of(audio: Audio) -> Path | FileContent | np.ndarray:
    if isinstance(audio, str | os.PathLike):
        return Path(audio).expanduser()
    if isinstance(audio, bytes | bytearray) or (isinstance(audio, memoryview) and audio.itemsize == 1):
        return FileContent(bytes(audio))
    if isinstance(audio, FileContent):
        return audio
    if not hasattr(audio, "read"):
        return checked_samples(audio)
    remedy = "Give a file that is open for reading bytes, as with open(path, 'rb')."
    try:
        data = cast(BinaryIO, audio).read()
    except (OSError, ValueError) as error:
        raise KospeechError(f"Cannot read the audio ({error}). {remedy}") from None
    if not isinstance(data, bytes):
        raise KospeechError(f"Reading the audio gave a {type(data).__name__}. {remedy}")
    return FileContent(data, str(getattr(audio, "name", "")))
