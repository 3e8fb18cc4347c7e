"""Front ends, which turn samples into the frames that a model reads."""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
import scipy.fft
import scipy.sparse
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import conv1d

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.config import Choice
from kospeech.errors import KospeechError
from kospeech.hardware import to_device
from kospeech.registry import Registry

FRAMES_PER_SECOND = 100
HOP_SAMPLES = SAMPLE_RATE // FRAMES_PER_SECOND

FRONT_ENDS: Registry[type["FrontEnd"]] = Registry("front end")
FRONT_ENDS.lazy("live_mel", "kospeech.audio.features.live")
FRONT_ENDS.lazy("whisper", "kospeech.whisper")
FRONT_ENDS.lazy("whisper_levelled", "kospeech.whisper")
FeatureSection = Annotated[Choice, FRONT_ENDS.section("log_mel")]


class FrontEnd(ABC):
    """`extract` gives what a store keeps, and `normalize` finishes it, a batch at a time, on the device."""

    size: int
    """Values in a frame."""
    dtype: type = np.float16
    stores = "features"
    """For messages."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Its parent's would give other frames.
        if "extract" in vars(cls) and "extract_batch" not in vars(cls):
            cls.extract_batch = FrontEnd.extract_batch  # type: ignore[method-assign]

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def count_frames(self, samples: Any) -> Any:
        """How many frames `extract` makes of a number of samples, or of an array of such numbers."""
        return samples // HOP_SAMPLES + 1

    @abstractmethod
    def extract(self, samples: np.ndarray) -> np.ndarray:
        """[samples] at 16 kHz → [frames, size] in float16. Many threads call it at once."""

    def extract_batch(self, samples: Tensor, counts: np.ndarray) -> Tensor:
        """[batch, samples], zero past `counts` → [batch, frames, size], on their device.

        This one goes through the CPU a clip at a time, so a front end for a GPU should have its own.
        """
        clips = zip(samples.cpu().numpy(), counts, strict=True)
        frames = [torch.from_numpy(self.extract(clip[:count])) for clip, count in clips]
        return to_device(torch.nn.utils.rnn.pad_sequence(frames, batch_first=True), samples.device).float()

    @abstractmethod
    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        """[batch, frames, size] → the same, with zeros wherever `valid` [batch, frames] is false."""

    @property
    @abstractmethod
    def band_hertz(self) -> np.ndarray:
        """[size]: the centre of each band, by which augmentation shifts the spectrum."""


@FRONT_ENDS.register("log_mel")
class LogMel(FrontEnd):
    """Log power in Slaney mel bands, from 25 ms Hann windows every 10 ms."""

    class Settings(Choice):
        name: str = "log_mel"
        mels: int = Field(80, ge=8, le=128)
        """The number of frequency bands in a frame."""

    WINDOW_SAMPLES = 400
    FFT_SAMPLES = 512
    FLOOR = 1e-8
    """Just above the noise of 16-bit audio, so that digital silence is no outlier."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.size = settings.mels
        self._window = torch.hann_window(self.WINDOW_SAMPLES).numpy()
        # A sparse product needs no BLAS, whose own threads would fight with the workers'.
        self._bands = scipy.sparse.csr_array(_mel_bands(self.FFT_SAMPLES // 2 + 1, self.size).T)

    def _prepare(self, windows: Any) -> Any:
        """Whatever is done to the samples of each frame first. They are an array or a tensor."""
        return windows

    def extract(self, samples: np.ndarray) -> np.ndarray:
        power = self._band_power(np.pad(samples, self.WINDOW_SAMPLES // 2))
        return np.log(power + self.FLOOR).astype(np.float16, order="C")

    def extract_batch(self, samples: Tensor, counts: np.ndarray) -> Tensor:
        half = self.WINDOW_SAMPLES // 2
        padded = torch.nn.functional.pad(samples[:, : counts.max()], (half, half))
        return (self._band_power_of_batch(padded) + self.FLOOR).log()

    def _band_power_of_batch(self, padded: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self._band_power_by_convolution(padded)
        window, bands = _on_device(self, padded.device)
        frames = padded.unfold(1, self.WINDOW_SAMPLES, HOP_SAMPLES)
        spectra = torch.fft.rfft(self._prepare(frames) * window, self.FFT_SAMPLES)
        return torch.addcmul(spectra.real.square(), spectra.imag, spectra.imag) @ bands

    def _band_power_by_convolution(self, padded: Tensor) -> Tensor:
        """For other runtimes, whose FFT is slow or absent. An int8 export leaves convolutions exact."""
        waves = np.fft.rfft(self._prepare(np.eye(self.WINDOW_SAMPLES)) * self._window, self.FFT_SAMPLES).T
        filters = torch.tensor(np.vstack([waves.real, waves.imag])[:, None], dtype=torch.float32)
        real, imaginary = conv1d(padded[:, None], filters, stride=HOP_SAMPLES).square().chunk(2, 1)
        return conv1d(real + imaginary, torch.tensor(self._bands.toarray()[..., None])).mT

    def _band_power(self, padded: np.ndarray) -> np.ndarray:
        frames = np.lib.stride_tricks.sliding_window_view(padded, self.WINDOW_SAMPLES)[::HOP_SAMPLES]
        power = np.square(np.abs(scipy.fft.rfft(self._prepare(frames) * self._window, self.FFT_SAMPLES)))
        return (self._bands @ power.T).T

    def normalize(self, features: Tensor, valid: Tensor) -> Tensor:
        """Remove each band's mean over the utterance, which holds the microphone's and the room's colour."""
        weights = valid[..., None].to(features.dtype)
        frames = weights.sum(1, keepdim=True)
        centred = (features - (features * weights).sum(1, keepdim=True) / frames) * weights
        variance = centred.square().sum((1, 2), keepdim=True) / (frames * self.size)
        return centred * torch.rsqrt(variance + 0.1)

    @cached_property
    def band_hertz(self) -> np.ndarray:
        hertz = np.fft.rfftfreq(self.FFT_SAMPLES, 1 / SAMPLE_RATE)
        return self._bands @ hertz / self._bands.sum(axis=1)


@lru_cache(maxsize=8)
def _on_device(front_end: LogMel, device: torch.device) -> list[Tensor]:
    arrays = front_end._window, front_end._bands.T.toarray()
    return [to_device(torch.from_numpy(one), device) for one in arrays]


def build_front_end(settings: Choice) -> FrontEnd:
    return FRONT_ENDS[settings.name](settings)


def _mel_bands(frequencies: int, mels: int) -> np.ndarray:
    """librosa's differ in their last bits, so they would not give the features that stores hold."""
    try:
        from torchaudio.functional import melscale_fbanks
    except (ImportError, OSError, RuntimeError) as error:
        raise KospeechError(
            f"torchaudio does not load beside torch {torch.__version__} ({error}). Install both from the "
            "same index, such as with `pip install --force-reinstall torch torchaudio`."
        ) from None
    return melscale_fbanks(frequencies, 0, SAMPLE_RATE / 2, mels, SAMPLE_RATE, "slaney", "slaney").numpy()
