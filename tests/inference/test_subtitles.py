import html
import random
from itertools import pairwise

import pysubs2
import pytest

from kospeech.inference import Segment, Word
from kospeech.inference.output.subtitles import as_subtitles, cues


@pytest.mark.parametrize("timed", [True, False])
def test_every_cue_can_be_read_and_no_text_is_lost(timed):
    draw = random.Random(0)
    for _ in range(100):
        words, now = [], 0.3
        for _ in range(draw.randint(1, 60)):
            size = draw.choice([1, 2, 3, 3, 4, 6, 45])
            words.append(Word("말" * size, now, now + 0.15 * size, 1))
            now = words[-1].end + draw.choice([0, 0, 0, 0.1, 0.4, 2])
        text = " ".join(word.text for word in words)
        found = cues([Segment(text, 0, now, 1, words if timed else [], [])])
        assert "".join(line for cue in found for line in cue.lines).replace(" ", "") == text.replace(" ", "")
        assert all(0 < cue.end - cue.start <= 7 + 1e-9 for cue in found)
        assert all(len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 20 for cue in found)
        assert all(one.end <= other.start + 1e-9 for one, other in pairwise(found))


def test_cues_are_cut_at_a_pause_and_keep_text_as_text():
    words = [Word("<b>", 0.5, 1, 1), Word("-->", 1, 1.5, 1), Word("네", 3600, 3600.2, 1)]
    segments = [Segment("<b> --> 네", 0, 3600.4, 1, words, [], channel=1)]
    assert as_subtitles(segments, "vtt") == (
        "WEBVTT\n\n1\n00:00:00.500 --> 00:00:02.000\n[1] &lt;b&gt; --&gt;\n\n"
        "2\n01:00:00.000 --> 01:00:00.400\n[1] 네\n\n"
    )
    assert as_subtitles(segments, "srt") == (
        "1\n00:00:00,500 --> 00:00:02,000\n[1] <\u2060b> --\u2060>\n\n"
        "2\n01:00:00,000 --> 01:00:00,400\n[1] 네\n\n"
    )


def test_srt_has_ordinary_signs_as_they_are_and_webvtt_escapes_them():
    segments = [Segment("R&B 3<5 <기생충>", 0, 2, 1, [], [])]
    assert "\nR&B 3<5 <기생충>\n" in as_subtitles(segments, "srt")
    assert "\nR&amp;B 3&lt;5 &lt;기생충&gt;\n" in as_subtitles(segments, "vtt")


@pytest.mark.parametrize("form", ["srt", "vtt"])
@pytest.mark.parametrize("text", ["<i>네</i>", "&amp;", "{네}", r"{\p1}네", r"C:\home\new\N", "1 --> 2"])
def test_text_that_looks_like_markup_is_shown_as_it_is(form, text):
    (event,) = pysubs2.SSAFile.from_string(as_subtitles([Segment(text, 0, 2, 1, [], [])], form), form)
    assert html.unescape(event.text).replace("\u2060", "") == text
