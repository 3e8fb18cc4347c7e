from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kospeech.audio.io.locator import AudioLocator
from kospeech.corpora import CorpusSettings, Utterance, assign_splits


def corpus(count, speakers=None, recordings=None, splits=(None,)):
    return [
        Utterance(
            f"clip{row}",
            AudioLocator("/a.wav"),
            "네",
            splits[row % len(splits)],
            speaker=speakers and f"speaker{row % speakers}",
            recording=recordings and f"recording{row % recordings}",
        )
        for row in range(count)
    ]


def sizes(utterances, **options):
    return Counter(each.split for each in assign_splits(utterances, CorpusSettings(**options)))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(40, 200), st.integers(2, 20), st.integers(1, 3), st.integers(0, 99))
def test_drawn_splits_share_no_speaker_or_recording_with_train(count, speakers, takes, seed):
    utterances = corpus(count, speakers, speakers * takes)
    split = assign_splits(utterances, CorpusSettings(split_seed=seed))
    assert [each.id for each in split] == [each.id for each in utterances]
    assert {each.split for each in split} == {"train", "dev", "test"}
    trained = {each.speaker for each in split if each.split == "train"}
    assert trained.isdisjoint(each.speaker for each in split if each.split != "train")


def test_a_single_speaker_is_split_by_recording():
    split = assign_splits(corpus(200, speakers=1, recordings=20), CorpusSettings())
    assert len({(each.recording, each.split) for each in split}) == 20
    assert Counter(each.split for each in split) == {"train": 180, "dev": 10, "test": 10}


def test_the_draw_depends_on_the_seed_and_not_on_the_order():
    def draw(utterances, seed):
        return set(assign_splits(utterances, CorpusSettings(split_seed=seed)))

    assert draw(corpus(100), 1) == draw(corpus(100)[::-1], 1) != draw(corpus(100), 2)


@pytest.mark.parametrize(
    ("utterances", "options", "expected"),
    [
        (corpus(1), {}, {"train": 1}),
        (corpus(2), {}, {"train": 1, "dev": 1}),
        (corpus(3, speakers=1, recordings=1), {}, {"train": 1, "dev": 1, "test": 1}),
        (corpus(1000), {"max_held_out": 7}, {"train": 986, "dev": 7, "test": 7}),
        (corpus(100), {"test_share": 0.0}, {"train": 95, "dev": 5}),
        (corpus(200, splits=("train", "eval_clean")), {}, {"train": 95, "dev": 5, "eval_clean": 100}),
        (corpus(10, splits=("test",)), {}, {"test": 10}),
    ],
)
def test_only_missing_splits_are_drawn_and_train_is_never_emptied(utterances, options, expected):
    assert sizes(utterances, **options) == expected
