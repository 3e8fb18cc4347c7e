"""Noise, rooms and telephones."""

import zipfile

import numpy as np
import pytest
import soundfile
import torch

from kospeech import KospeechError
from kospeech.audio.augment.augmentation import AugmentSettings
from kospeech.audio.augment.conditions import Surroundings
from kospeech.audio.augment.sounds import read_noises, read_rooms, synthetic_noises, synthetic_rooms
from kospeech.audio.features import FRONT_ENDS, LogMel
from kospeech.audio.features.samples import in_hops, samples_in
from kospeech.config import validate
from kospeech.training import load_recipe


def hiss(samples, seed=0, loudness=0.1):
    return np.random.default_rng(seed).normal(0, loudness, samples).astype(np.float32)


def tone(hertz):
    return np.sin(2 * np.pi * hertz * np.arange(15_999) / 16_000).astype(np.float32) / 3


def play(surroundings, *clips, first_seed=0):
    hops = [torch.from_numpy(in_hops(clip)) for clip in clips]
    generators = [np.random.default_rng(first_seed + n) for n in range(len(clips))]
    conditions = surroundings.draw(np.array([len(one) for one in hops]), generators)
    return conditions.apply(torch.nn.utils.rnn.pad_sequence(hops, batch_first=True)).numpy()


def decibels(signal, other):
    return 10 * np.log10(np.square(signal).sum() / np.square(other).sum())


@pytest.fixture(scope="module")
def noises():
    return synthetic_noises(lambda row: hiss(9000, row), 20, seed=0)


@pytest.mark.parametrize("snr", [-5, 5, 20])
@pytest.mark.parametrize("samples", [799, 15_999, 319_999])
def test_noise_has_the_ratio_that_was_asked_for(noises, snr, samples):
    clip = hiss(samples, loudness=0.003)
    heard = play(Surroundings(noises=noises, noise_chance=1, snr=(snr, snr)), clip)[0, :samples]
    assert decibels(clip, heard - clip) == pytest.approx(snr, abs=0.05)


def test_a_clip_sounds_the_same_in_any_batch_and_its_padding_stays_silent(noises):
    everything = Surroundings(synthetic_rooms(0), 1, noises, 1, (0, 20), 1)
    clips = [hiss(4000 + 9000 * n, n) for n in range(3)]
    for seed, (clip, heard) in enumerate(zip(clips, play(everything, *clips), strict=True)):
        alone = play(everything, clip, first_seed=seed)[0]
        assert decibels(alone, alone - heard[: len(alone)] + 1e-9) > 45  # μ-law may round a sample otherwise.
        assert not heard[len(alone) :].any()


def test_each_condition_reaches_its_share_of_the_clips(noises):
    clips = [hiss(159)] * 400
    for surroundings in (Surroundings(noises=noises, noise_chance=0.3), Surroundings(telephone_chance=0.3)):
        assert (play(surroundings, *clips)[:, :159] != clips[0]).any(1).mean() == pytest.approx(0.3, abs=0.07)


def test_a_room_is_a_convolution_that_keeps_the_timing_and_the_loudness(tmp_path):
    response = np.zeros((48_000, 2))
    response[[3000, 3800], 0], response[9000, 1] = (0.8, 0.3), 0.9
    soundfile.write(tmp_path / "room.wav", response, 16_000, "FLOAT")
    clip = hiss(15_999)
    heard = play(Surroundings(read_rooms([str(tmp_path)], "rooms"), 1), clip)[0, :15_999]
    expected = np.convolve(clip, response[3000 - 16 : 4000, 0])[:15_999]
    np.testing.assert_allclose(heard, expected * 10 ** (decibels(clip, expected) / 20), atol=1e-3)


def test_a_telephone_passes_only_its_band_and_adds_the_noise_of_mu_law():
    line = Surroundings(telephone_chance=1)
    middle = slice(1000, 15_000)
    voice = tone(1003)
    assert 33 < decibels(voice[middle], play(line, voice)[0, middle] - voice[middle]) < 42
    for hertz in (50, 4500, 7000):
        spectrum = np.abs(np.fft.rfft(play(line, voice + tone(hertz))[0]))
        assert spectrum[[hertz, 8000 - hertz]].max() < spectrum[1003] / 100


class Doubled(LogMel):
    def extract(self, samples):
        return 2 * super().extract(samples)


@pytest.mark.parametrize("kind", ["log_mel", "whisper", Doubled])
def test_features_of_a_batch_are_those_of_each_clip(kind):
    front_end = (FRONT_ENDS[kind] if isinstance(kind, str) else kind)(LogMel.Settings())
    clips = [hiss(samples) for samples in (100, 1600, 8159)]
    hops = [torch.from_numpy(in_hops(clip)) for clip in clips]
    samples = torch.nn.utils.rnn.pad_sequence(hops, batch_first=True).flatten(1)
    batch = front_end.extract_batch(samples, samples_in(np.array([len(one) for one in hops])))
    assert batch.size(1) == front_end.count_frames(8159)
    for clip, frames in zip(clips, batch.numpy(), strict=True):
        alone = front_end.extract(clip)
        np.testing.assert_allclose(frames[: len(alone)], alone, rtol=2e-3, atol=2e-3)


def test_a_folder_as_people_keep_it_is_read_and_its_bad_files_are_named(tmp_path, capsys):
    (tmp_path / "카페 [1]").mkdir()
    soundfile.write(tmp_path / "카페 [1]/스테레오.WAV", hiss(88_200).reshape(-1, 2), 44_100)
    soundfile.write(tmp_path / "click.flac", hiss(20), 16_000)
    soundfile.write(tmp_path / "silent.wav", np.zeros(1600), 16_000)
    (tmp_path / "broken.mp3").write_text("not audio")
    (tmp_path / "README.txt").write_text("about")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.write(tmp_path / "click.flac", "inner.flac")
    assert len(read_noises([str(tmp_path)], "augment.noise", 10)) == 3
    warned = capsys.readouterr().err
    assert "silent.wav" in warned
    assert "broken.mp3" in warned


def test_noise_past_the_limit_is_left_out_with_a_message(tmp_path, capsys):
    for number in range(5):
        soundfile.write(tmp_path / f"{number}.wav", hiss(30 * 8000), 8000)
    assert len(read_noises([str(tmp_path)], "augment.noise", 1)) == 3
    assert "3 are cut short and 2 are left out" in capsys.readouterr().err


def test_a_folder_that_cannot_serve_is_refused(tmp_path):
    for folder, message in ((tmp_path / "none", "there is no folder"), (tmp_path, "holds no audio files")):
        with pytest.raises(KospeechError, match=f"augment.rooms: .*{message}"):
            read_rooms([str(folder)], "augment.rooms")
    soundfile.write(tmp_path / "rain.wav", hiss(160_000), 16_000)
    with pytest.raises(KospeechError, match=r"rain\.wav .*not an impulse response"):
        read_rooms([str(tmp_path)], "augment.rooms")


@pytest.mark.parametrize(
    ("overrides", "chance", "folders"),
    [
        ([], 0, []),
        (["augment.noise=here"], 0.5, ["here"]),
        (["augment.noise=[a, b]"], 0.5, ["a", "b"]),
        (["augment.noise.folders=2024"], 0.5, ["2024"]),
        (["augment.noise=here", "augment.noise.chance=0.2"], 0.2, ["here"]),
        (["augment.noise.snr=[5, 15]"], 0.5, []),
        (["augment.noise.folders=here", "augment.noise.chance=0"], 0, ["here"]),
    ],
)
def test_noise_is_switched_on_by_any_of_its_keys(overrides, chance, folders):
    augment = load_recipe(None, overrides).augment
    assert (augment.noise.chance, augment.noise.folders) == (chance, folders)
    assert validate(AugmentSettings, augment.plain()) == augment


@pytest.mark.parametrize(
    "setting", ["augment.noise.snr=[20, 5]", "augment.noise.chance=2", "augment.rooms.snr=3"]
)
def test_a_wrong_setting_is_named(setting):
    with pytest.raises(KospeechError, match=setting.rpartition(".")[0]):
        load_recipe(None, [setting])
