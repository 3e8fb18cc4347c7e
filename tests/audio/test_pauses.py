import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from kospeech.audio.speech import cut_at_pauses
from tests.support import ROOT, noise

SECONDS = np.arange(130 * 16000) / 16000
RINGBACK = (np.sin(2 * np.pi * 440 * SECONDS) + np.sin(2 * np.pi * 480 * SECONDS)) * (SECONDS % 3 < 1) / 4


@pytest.fixture(scope="module")
def sentences():
    paths = sorted((ROOT / "data/sample/test").rglob("*.opus"))[:30]
    return [np.trim_zeros(soundfile.read(path, dtype="float32")[0].round(2)) for path in paths]


def pieces_of(audio, max_seconds=10, **options):
    blocks = np.array_split(audio.astype(np.float32), len(audio) // 50_000 + 1)
    pieces = cut_at_pauses(blocks, max_seconds, **options)
    return [(piece.start, piece.start + len(piece.samples) / 16000) for piece in pieces]


def with_pauses(sentences):
    """The audio, and when each sentence starts and ends."""
    audio = np.concatenate([np.pad(sentence, 16000) for sentence in sentences])
    ends = np.cumsum([len(sentence) / 16000 + 2 for sentence in sentences]) - 1
    return audio, [(end - len(sentence) / 16000, end) for end, sentence in zip(ends, sentences, strict=True)]


def share_kept(pieces, times):
    overlaps = (max(0, min(end, last) - max(start, first)) for start, end in times for first, last in pieces)
    return sum(overlaps) / sum(end - start for start, end in times)


@pytest.mark.parametrize(
    "sound", [noise(130, 0), noise(130, 0.001), noise(130, 0.2), RINGBACK, RINGBACK[:48000]]
)
def test_silence_noise_and_a_ringback_tone_hold_no_speech(sound):
    assert pieces_of(sound) == []


@pytest.mark.parametrize("snr", [40, 20, 10, 5, 0])
def test_speech_in_noise_is_kept_and_cut_in_its_pauses(snr, sentences):
    audio, times = with_pauses(sentences)
    pieces = pieces_of(
        audio
        + noise(len(audio) / 16000 + 1, np.concatenate(sentences).std() / 10 ** (snr / 20))[: len(audio)]
    )
    assert share_kept(pieces, times) > 0.97
    assert len(pieces) >= len(times)


def test_quiet_speech_beside_loud_speech_is_kept(sentences):
    audio, times = with_pauses([sentence / 300 ** (number % 2) for number, sentence in enumerate(sentences)])
    assert share_kept(pieces_of(audio), times[1::2]) > 0.97


def test_a_short_clip_that_holds_speech_stays_whole_with_its_pauses(sentences):
    audio, _ = with_pauses(sentences[:2])
    assert pieces_of(audio, 20) == [(0, len(audio) / 16000)]


@pytest.mark.parametrize(
    ("chance", "frames", "pieces"), [(0.4, 6, 1), (0.99, 2, 1), (0.4, 2, 0), (0.2, 60, 0)]
)
def test_a_short_clip_is_decoded_on_a_faint_sign_of_speech(chance, frames, pieces, monkeypatch):
    chances = np.zeros(125)
    chances[40 : 40 + frames] = chance
    monkeypatch.setattr("kospeech.audio.speech.speech_probabilities", lambda _, most=None: chances[:most])
    assert len(pieces_of(noise(4, 0.1))) == pieces


def test_with_no_pause_or_no_detector_pieces_fit_the_limit_and_nothing_is_lost(sentences):
    for audio, vad in ((np.concatenate(sentences), True), (RINGBACK, False)):
        lengths = [end - start for start, end in pieces_of(audio, vad=vad)]
        assert max(lengths) <= 10
        assert sum(lengths) == pytest.approx(len(audio) / 16000, abs=0.2 if vad else 1e-6)


def test_finding_speech_leaves_torchs_threads_alone():
    program = (
        "import numpy, torch; from kospeech.audio.speech import speech_probabilities; "
        "torch.set_num_threads(3); speech_probabilities(numpy.zeros(999, 'float32')); "
        "print(torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "3\n"


@pytest.mark.parametrize(("gap_seconds", "pieces"), [(10, 2), (20, 1)])
def test_a_doubtful_stretch_counts_only_within_a_quarter_minute_of_sure_speech(
    gap_seconds, pieces, monkeypatch
):
    chances = np.zeros(1250)
    chances[30:90], chances[90 + 31 * gap_seconds :][:60] = 0.99, 0.8
    monkeypatch.setattr("kospeech.audio.speech.speech_probabilities", lambda _: chances)
    assert len(pieces_of(noise(40, 0.1))) == pieces


def test_amid_digital_silence_a_piece_starts_with_its_sound_and_ends_in_a_short_pause(sentences):
    audio, times = with_pauses(sentences[:8])
    for (first, last), (start, end) in zip(pieces_of(audio), times, strict=True):
        assert first == pytest.approx(start, abs=0.001)
        assert 0.15 < last - end < 0.25


def test_joined_pieces_keep_the_same_speech_fit_the_limit_and_leave_out_long_pauses(sentences):
    half, times = with_pauses(sentences[:15])
    audio, middle = np.concatenate([half, np.zeros(5 * 16000), half]), len(half) / 16000 + 2.5
    apart, joined = pieces_of(audio, 30), pieces_of(audio, 30, join=True)
    assert len(joined) < len(apart) / 3 and max(end - start for start, end in joined) <= 30
    assert share_kept(joined, times) >= share_kept(apart, times) - 1e-3
    assert not any(start < middle < end for start, end in joined)
    assert all(before[1] <= after[0] for before, after in pairwise(joined))
