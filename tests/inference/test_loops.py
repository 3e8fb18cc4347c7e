from itertools import groupby

import numpy as np
import pytest

from kospeech.inference import Segment, Word
from kospeech.inference.backends.loops import Repeating, past_loops, past_skips, says_twice
from kospeech.inference.transcript import Alternative

WORDS = {1: "여보세요", 2: "들리시나요", 3: "끊겠습니다"}


def speak(*words):
    """Each word is 0.8 s of a square wave, whose height says which it is. A pause follows it."""
    return np.concatenate([np.append(np.tile([word, -word], 6400), np.zeros(3200)) / 10 for word in words])


def hearing(mistake):
    def decode(clips):
        segments = []
        for clip in clips:
            words, start = [], 0
            for height, run in groupby(np.rint(10 * np.abs(clip))):
                end = start + len(list(run)) / 16000
                words += [Word(WORDS[height], start, end, 1)] if height else []
                start = end
            words = mistake(words)
            text = " ".join(word.text for word in words)
            kind = Repeating if says_twice(text) else Segment
            segments.append(kind(text, 0, len(clip) / 16000, 1, words, [Alternative(text, 0)]))
        return segments

    return decode


def stops_at_a_repeat(words):
    ends = (end for end in range(3, len(words)) if len({word.text for word in words[end - 3 : end]}) == 1)
    return words[: next(ends, None)]


@pytest.mark.parametrize("times", [3, 4, 9])
def test_a_phrase_that_is_really_repeated_is_kept_with_all_that_follows(times):
    said = [2, *[1] * times, 2, 3]
    other, segment = past_loops(hearing(stops_at_a_repeat), [speak(3), speak(*said)])
    assert (other.text, segment.text) == (WORDS[3], " ".join(WORDS[word] for word in said))
    assert [word.start for word in segment.words] == pytest.approx(range(len(said)), abs=0.002)
    assert segment.end == len(said)


def test_a_loop_that_the_audio_does_not_hold_gives_way_to_the_speech():
    loops_in_a_long_clip = hearing(lambda words: words[:1] * 3 if len(words) > 2 else words)
    assert (
        past_loops(loops_in_a_long_clip, [speak(1, 2, 3, 2)])[0].text
        == "여보세요 들리시나요 끊겠습니다 들리시나요"
    )


def test_a_part_that_loses_its_place_is_heard_again():
    def loses_its_place(words):
        return words[: 2 if len(words) > 5 else 1 if len(words) > 2 else None]

    said = [1, 1, 1, 1, 2, 3, 2, 3]
    assert past_loops(hearing(loses_its_place), [speak(*said)])[0].text.endswith(
        "끊겠습니다 들리시나요 끊겠습니다"
    )


def test_a_long_clip_whose_middle_was_passed_over_is_heard_again_and_slow_speech_is_left_whole():
    said = [2, 3] * 14
    skips = hearing(lambda words: words[:2] + words[-2:] if len(words) > 8 else words)
    (segment,) = past_skips(skips, [speak(*said)])
    assert [word.start for word in segment.words] == pytest.approx(range(len(said)), abs=0.002)
    slow = np.repeat(speak(2, 3, 1, 2), 5)
    assert past_skips(hearing(list), [slow]) == hearing(list)([slow])


@pytest.mark.parametrize(
    ("text", "repeats"),
    [
        ("여보세요? 여보 세요.", True),
        ("정말 정말 좋다", False),
        ("100000000원", False),
        ("하나 둘 셋", False),
    ],
)
def test_punctuation_hides_no_repeat_and_short_ones_do_not_count(text, repeats):
    assert says_twice(text) == repeats
