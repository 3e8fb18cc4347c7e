import random

import numpy as np
import pytest

from kospeech.alignment.aligning import align_words
from kospeech.alignment.script import Sentence
from kospeech.inference import Word

LEVELS = np.zeros(80_000)


def sentences(count, syllables=3):
    draw = random.Random(0)
    return [
        ["".join(chr(0xAC00 + draw.randrange(11172)) for _ in range(syllables)) for _ in range(6)]
        for _ in range(count)
    ]


def spoken(said):
    """A sentence begins every four seconds, and lasts three."""
    return [
        Word(text, 4 * n + k / 2, 4 * n + k / 2 + 0.45, 1)
        for n, one in enumerate(said)
        for k, text in enumerate(one)
    ]


def test_only_sentences_that_were_said_whole_become_clips():
    *said, unsaid = sentences(201)
    said[50:200:10] = [said[0]] * 15  # A refrain.
    script = [Sentence(n, one) for n, one in enumerate(said) if not 20 <= n < 45]
    script[3], script[5] = Sentence(3, unsaid), Sentence(5, said[5][:2] + said[5][3:])
    found = align_words(spoken(said), LEVELS, script, 0.7)
    assert [one.line for one, _ in found.unused_text] == [3, 5]
    assert all(
        -1 < one.start - 4 * one.sentence.line <= 0 < one.end - 4 * one.sentence.line - 2.9 < 1
        for one in found.clips
    )
    assert [one.start for one in found.unused_speech] == [12, 20, 80]


@pytest.mark.parametrize("syllables", [1, 2])
@pytest.mark.parametrize("missing", range(6))
def test_a_sentence_that_lacks_a_short_word_anywhere_is_not_kept(missing, syllables):
    script = [Sentence(n, list(one)) for n, one in enumerate(sentences(3, 2))]
    said = [list(one.words) for one in script]
    said[1][missing] = script[1].words.pop(missing)[:syllables]
    assert [one.sentence.line for one in align_words(spoken(said), LEVELS, script, 0.7).clips] == [0, 2]


def test_a_misheard_syllable_costs_no_sentence():
    (words,) = sentences(1)
    heard = [*words[:2], f"뷁{words[2][1:]}", *words[3:]]
    assert align_words(spoken([heard]), LEVELS, [Sentence(1, words)], 0.7).clips


def test_text_with_no_punctuation_is_cut_where_its_speaker_paused():
    said = sentences(40)
    written = [one for n, one in enumerate(said) if n != 7]
    script = [Sentence(1, [word for one in written for word in one], "철수")]
    found = align_words(spoken(said), LEVELS, script, 0.7)
    assert [one.sentence for one in found.clips] == [Sentence(1, one, "철수") for one in written]


def test_a_recording_in_which_nothing_was_heard_gives_no_clips():
    script = [Sentence(1, [word for one in sentences(5) for word in one])]
    assert align_words([], LEVELS, script, 0.7).clips == []
