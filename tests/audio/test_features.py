import sys

import numpy as np
import pytest
import soxr
import torch
import torchaudio

from kospeech.audio.augment.augmentation import Augmentation, AugmentSettings
from kospeech.audio.features import LogMel
from kospeech.errors import KospeechError
from tests.support import noise

FRONT_END = LogMel(LogMel.Settings())


def babble(seconds):
    """Noise that swells five times a second, as syllables do."""
    return (
        noise(seconds) * np.sin(np.arange(int(16000 * seconds)) * np.pi * 5 / 16000).astype(np.float32) ** 2
    )


@pytest.mark.parametrize(("mels", "samples"), [(80, 16000), (128, 12345), (80, 100)])
def test_features_agree_with_torchaudio(mels, samples):
    audio = noise(1)[:samples]
    transform = torchaudio.transforms.MelSpectrogram(
        16000, 512, 400, 160, n_mels=mels, pad_mode="constant", norm="slaney", mel_scale="slaney"
    )
    expected = (transform(torch.from_numpy(audio)) + LogMel.FLOOR).log().T.numpy()
    features = LogMel(LogMel.Settings(mels=mels)).extract(audio)
    assert len(features) == LogMel(LogMel.Settings()).count_frames(samples)
    np.testing.assert_allclose(features, expected, atol=0.01)


def test_a_torchaudio_that_does_not_load_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchaudio.functional", None)
    with pytest.raises(KospeechError, match="Install both from the same index"):
        LogMel(LogMel.Settings())


def draw(frames, played_at=1.0, seed=0, **settings):
    generators = [np.random.default_rng(seed)]
    return Augmentation.draw(
        AugmentSettings(**settings), FRONT_END, np.array([frames]), np.array([played_at]), generators
    )


def test_a_change_of_speed_on_features_matches_resampling_the_waveform():
    time = np.arange(32000) / 16000
    sweep = np.sin(2 * np.pi * (500 * time + 600 * time**2)).astype(np.float32)
    original, faster = (FRONT_END.extract(audio) for audio in (sweep, soxr.resample(sweep, 17600, 16000)))
    augmentation = draw(len(faster), 1.1, speed=0.1)
    stretched = augmentation.resample(torch.from_numpy(original).float()[None], torch.tensor([len(original)]))
    assert np.abs(stretched[0].argmax(1).numpy() - faster.argmax(1))[3:-3].max() <= 1


def test_time_masks_scale_with_the_clip():
    def hidden(frames):
        return np.mean([draw(frames, seed=seed).hidden_frames.sum() for seed in range(200)])

    assert hidden(3000) / hidden(300) == pytest.approx(10, rel=0.2)
    assert max(draw(20, seed=seed, time_masks_per_second=5).hidden_frames.sum() for seed in range(50)) <= 4
