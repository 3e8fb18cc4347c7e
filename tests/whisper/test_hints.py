"""A prompt and hot words for each call."""

from contextlib import closing

import numpy as np
import pytest

import kospeech
from kospeech import KospeechError
from kospeech.inference import Segment
from kospeech.inference.hints import NO_HINTS, hints_of
from kospeech.inference.sharing import Batcher
from kospeech.whisper.tokens import MAX_CONTEXT
from tests.support import ROOT, clips_in

SETTINGS = (
    "decode.max_tokens_per_second=4",
    "decode.max_no_speech=1",
    "decode.hotword_weight=60",
    "decode.vad=false",
)
CLIPS = [clip[: 16_000 + 4000 * n] for n, clip in enumerate(clips_in(ROOT / "data/sample/test", 4))]


@pytest.mark.parametrize(("precision", "beam"), [("fp32", 1), ("fp32", 3), ("int8", 2)])
def test_each_clip_of_a_batch_follows_its_own_hints_as_if_they_were_settings(
    published, tmp_path, precision, beam
):
    def load(*more):
        return kospeech.load(
            published, *SETTINGS, f"decode.precision={precision}", f"decode.beam={beam}", *more
        )

    (words := tmp_path / "words.txt").write_text("abc\n", "utf-8")
    settings = [
        [],
        ["decode.prompt=긴 문장이 먼저 나옵니다"],
        ["decode.prompt=네"],
        [f"decode.hotwords={words}"],
    ]
    wanted = [
        load(*more).backend.decode_untimed([clip])[0] for more, clip in zip(settings, CLIPS, strict=True)
    ]
    backend, asked = (
        load().backend,
        [(None, []), ("긴 문장이 먼저 나옵니다", []), ("네", []), (None, ["abc"])],
    )
    found = backend.decode_untimed(
        [backend.hints(*one).on(clip) for one, clip in zip(asked, CLIPS, strict=True)]
    )
    assert [one.text for one in found] == [one.text for one in wanted]
    scores = [
        [one.alternatives[0].score for one in side] for side in (found, wanted, backend.decode_untimed(CLIPS))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.05 if precision == "int8" else 1e-3)
    assert [abs(hinted - plain) > 0.05 for hinted, _, plain in zip(*scores, strict=True)] == [
        False,
        True,
        True,
        True,
    ]


def test_a_calls_hints_reach_its_pieces_and_no_later_call(published):
    recognizer, clip = kospeech.load(published, *SETTINGS), CLIPS[3]
    plain = recognizer.transcribe(clip)
    assert "abc" in recognizer.transcribe(clip, hotwords=["abc"]) and "abc" not in plain
    assert recognizer.transcribe(clip) == plain
    with pytest.raises(KospeechError, match="a list"):
        recognizer.transcribe(clip, hotwords="abc")


def test_only_the_end_of_a_long_prompt_counts(published):
    backend = kospeech.load(published).backend
    kept = backend.hints("가나다 " * 200 + "끝", []).prompt
    assert kept.endswith("가나다 끝") and MAX_CONTEXT - 5 < len(backend.tokenizer.encode(kept)) <= MAX_CONTEXT


def test_a_hinted_beam_is_that_of_the_setting_and_widens_no_other_callers(published):
    narrow, wide = (kospeech.load(published, *SETTINGS, f"decode.beam={beam}").backend for beam in (1, 3))
    with closing(Batcher(narrow)) as batcher:
        answers = batcher.submit([narrow.hints_after("", NO_HINTS).on(CLIPS[0]), CLIPS[0]], 3, timed=False)
    found = [answer.result().alternatives for answer in answers]
    assert found == [one.decode_untimed(CLIPS[:1], 3)[0].alternatives for one in (wide, narrow)]
    assert len(found[0]) > len(found[1])


def test_a_final_segment_is_told_of_the_earlier_ones_unless_it_only_copies_them(published, monkeypatch):
    recognizer, prompts = kospeech.load(published, "decode.prompt=용어"), []
    texts = iter(["첫 문장", "둘째 문장", "둘째 문장.", "셋째"])

    def decode(clips, nbest):
        prompts.append(hints_of(clips[0]).prompt)
        return [Segment(next(texts), 0, 1, 1, [], [])]

    monkeypatch.setattr(recognizer.backend, "decode", decode)
    update = recognizer.stream().feed(np.tile(np.pad(CLIPS[0], (0, 24_000)), 3))
    assert [one.text for one in update.finals] == ["첫 문장", "둘째 문장", "셋째"]
    assert prompts == ["용어", "용어 첫 문장", "용어 첫 문장 둘째 문장", "용어"]
