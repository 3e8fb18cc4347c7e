"""Live text from a model that hears only whole clips."""

import numpy as np
import pytest

import kospeech
from kospeech.inference.live.settling import Settling
from tests.support import clips_in


@pytest.fixture(scope="module")
def recognizer(learnt):
    return kospeech.load(learnt.best, device="cpu")


def updates(recognizer, samples, size):
    stream = recognizer.stream()
    return [*map(stream.feed, np.split(samples, range(size, len(samples), size))), stream.finish()]


def finals(said):
    return [segment for update in said for segment in update.finals]


def test_a_segment_ends_at_each_pause_however_the_audio_is_cut_and_partial_text_comes_first(
    recognizer, corpus
):
    talk = np.concatenate([np.pad(clip, (24_000, 0)) for clip in clips_in(corpus / "train", 3)])
    said, wanted = updates(recognizer, talk, 777), recognizer.recognize(talk).segments
    assert finals(said) == finals(updates(recognizer, talk, len(talk)))
    for live, offline in zip(finals(said), wanted, strict=True):
        assert offline.start - 0.3 < live.start < live.end < offline.end + 0.3
        assert any(update.partial and live.start < update.seconds < live.end + 0.8 for update in said)
    assert all(update.partial.startswith(update.settled) for update in said) and not said[-1].partial


def test_speech_with_no_pause_is_cut_and_silence_is_neither_kept_nor_decoded(recognizer, corpus, monkeypatch):
    heard, decode = [], recognizer.backend.decode
    monkeypatch.setattr(
        recognizer.backend, "decode", lambda clips, nbest: heard.extend(clips) or decode(clips)
    )
    stream = recognizer.stream()
    assert stream.feed(np.zeros(160_000)).finals == heard == [] and len(stream._listener._held) < 16_000
    stream.feed(speech := np.concatenate([clip[800:-4000] for clip in clips_in(corpus / "train", 16)]))
    stream.finish()
    assert (
        max(map(len, heard)) <= recognizer.backend.max_seconds * 16_000 < len(speech) <= sum(map(len, heard))
    )


def test_words_settle_when_two_guesses_agree_and_then_stay():
    settling, shown = Settling(), []
    for guess in ("오늘은 나.", "오늘은 날씨가 조", "오늘은, 날씨가 좋아", "오늘 은 날시가 좋아서 걸"):
        settling.guess(guess)
        shown.append((settling.settled, settling.text))
    assert shown == [
        ("", "오늘은 나."),
        ("오늘은", "오늘은 날씨가 조"),
        ("오늘은 날씨가", "오늘은 날씨가 좋아"),
        ("오늘은 날씨가", "오늘은 날씨가 좋아서 걸"),
    ]
