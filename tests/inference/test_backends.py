import json

import numpy as np
import pytest
import torch

import kospeech
from kospeech import KospeechError
from kospeech.decoding import DecodeSettings
from kospeech.inference import Backend, Recognizer, Segment, SpeechModel, Word
from tests.support import clips_in


class Measuring(Backend):
    """Writes the length of each clip."""

    def __init__(self, settings):
        super().__init__(settings, 10, frozenset({"align"}))

    def decode(self, clips, nbest=1):
        lengths = [len(clip) / 16000 for clip in clips]
        return [Segment(f"{one:.0f}", 0, one, 1, [Word("a", 0.25, 0.5, 1)], []) for one in lengths]


@pytest.fixture
def clips(corpus):
    return clips_in(corpus / "train", 5)


def test_a_recognizer_needs_only_a_back_end_and_places_its_segments_in_the_recording():
    audio = np.random.default_rng(0).normal(0, 0.1, 25 * 16000)
    segments = Recognizer(Measuring(DecodeSettings(vad=False))).recognize(audio).segments
    assert [one.start for one in segments[1:]] == [one.end for one in segments[:-1]]
    assert segments[-1].end == 25
    assert [one.words[0].start - one.start for one in segments] == pytest.approx([0.25] * len(segments))


@pytest.mark.parametrize("setting", [{"beam": 2}, {"lm": "lm.pt"}, {"ctc_weight": 0.5}])
def test_a_back_end_refuses_a_setting_that_it_lacks(setting):
    with pytest.raises(KospeechError, match=f"decode.{next(iter(setting))}=.* has no effect with Measuring"):
        Measuring(DecodeSettings(**setting))


def test_eval_gives_audio_to_a_back_end_that_takes_no_features_and_gets_the_same_score(
    learnt, cli, monkeypatch
):
    def without_features(card, saved):
        backend = SpeechModel.load(card, saved)
        backend.can, backend.decode_features = backend.can - {"features"}, None
        return backend

    command = "eval", "--checkpoint", learnt.best, "--out=out", "--json"
    from_features = json.loads(cli(*command).out)
    monkeypatch.setattr("kospeech.tasks.speech.task.open_backend", without_features)
    assert json.loads(cli(*command).out) | {"speed": 0} == from_features | {"speed": 0}


def test_transcription_halves_a_batch_that_does_not_fit_in_memory(learnt, clips, monkeypatch):
    def cramped(model, batch):
        if len(batch) > 1:
            raise torch.OutOfMemoryError
        return encode(model, batch)

    backend, encode = kospeech.load(learnt.best).backend, SpeechModel.encode
    roomy = [segment.text for segment in backend.decode(clips)]
    monkeypatch.setattr(SpeechModel, "encode", cramped)
    assert [segment.text for segment in backend.decode(clips)] == roomy
    assert len(set(roomy)) == 5
