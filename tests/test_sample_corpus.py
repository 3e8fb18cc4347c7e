from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import soundfile

from kospeech.text.notation import NotationSettings, leftover_marks, normalize

SAMPLE = Path(__file__).parents[1] / "data" / "sample"
SPLITS = ["train", "dev", "test"]


def transcripts(split="*"):
    """Raw text by the path of its clip."""
    return {
        listing.with_name(f"{clip}.opus"): raw
        for listing in SAMPLE.glob(f"{split}/*/*.trans.txt")
        for clip, raw in (line.split(" ", 1) for line in listing.read_text(encoding="utf-8").splitlines())
    }


def sentences(split="*", **settings):
    return [normalize(raw, NotationSettings(**settings)) for raw in transcripts(split).values()]


def test_the_sample_takes_under_five_megabytes_in_whole_disk_blocks():
    blocks = sum(-(-path.stat().st_size // 4096) for path in SAMPLE.rglob("*"))
    assert 0 < blocks * 4096 < 5_000_000


def test_every_clip_has_a_transcript_and_an_id_of_its_own():
    clips = set(SAMPLE.rglob("*.opus"))
    assert clips == set(transcripts())
    assert len({clip.stem for clip in clips}) == len(clips) == 840


def test_every_voice_is_in_every_split():
    train, dev, test = ({clip.parent.name for clip in transcripts(split)} for split in SPLITS)
    assert train == dev == test
    assert len(train) == 6


def test_clips_are_16_khz_mono_and_mostly_short_with_a_long_tail():
    clips = [soundfile.info(clip) for clip in transcripts()]
    assert {(clip.samplerate, clip.channels) for clip in clips} == {(16000, 1)}
    seconds = np.array([clip.duration for clip in clips])
    assert np.median(seconds) < seconds.mean() < seconds.max() / 4


@pytest.mark.parametrize("side", ["spelling", "pronunciation"])
def test_no_sentence_occurs_twice(side):
    assert max(Counter(sentences(notation=side)).values()) == 1


@pytest.mark.parametrize("side", ["spelling", "pronunciation"])
def test_training_holds_every_character_often_enough_to_learn_it(side):
    counts = Counter("".join(sentences("train", notation=side)))
    assert min(counts[character] for character in "".join(sentences(notation=side))) >= 15


def test_transcripts_use_the_notation_and_none_of_it_survives():
    raw = " ".join(transcripts().values())
    assert all(mark in raw for mark in ["b/", "n/", "어/", "+", "*", ")/(", "?"])
    assert not leftover_marks(" ".join(sentences()))
