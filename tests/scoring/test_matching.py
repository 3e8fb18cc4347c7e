from pathlib import Path

import pytest

from kospeech.errors import KospeechError
from kospeech.scoring.listing import Listing, match_hypotheses


def match(references, hypotheses):
    """Each hypothesis's text is its own key, so the result shows who was paired with whom."""
    listings = (
        Listing(Path(name), {key: key for key in keys}, {key: line for line, key in enumerate(keys, 1)})
        for name, keys in [("ref", references), ("hyp", hypotheses)]
    )
    return match_hypotheses(*listings)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("u1", "/data/my clips/u1.WAV"),
        ("eval/u1.pcm", "u1"),
        ("talk.01", "C:\\talk.01.flac"),
        ("a/u.pcm", "b/u.wav"),
    ],
)
def test_paths_and_ids_match_by_stem(reference, hypothesis):
    assert match([reference, "talk.02"], [hypothesis]) == {reference: hypothesis}


def test_folders_tell_a_shared_stem_apart():
    assert match(["a/1.pcm", "b/1.pcm"], ["/x/b/1.wav", "/x/a/1.wav"]) == {
        "a/1.pcm": "/x/a/1.wav",
        "b/1.pcm": "/x/b/1.wav",
    }


def test_a_namesake_from_another_folder_stays_unmatched():
    assert match(["a/1.pcm"], ["b/1.wav", "a/1.wav"]) == {"a/1.pcm": "a/1.wav", "b/1.wav": "b/1.wav"}


@pytest.mark.parametrize(
    ("references", "hypotheses", "message"),
    [
        (["a/1.wav", "b/1.wav"], ["1"], r"hyp, line 1: '1' could be 'a/1.wav' \(line 1\) or 'b/1.wav'"),
        (["1"], ["a/1.wav", "b/1.wav"], r"ref, line 1: '1' could be 'a/1.wav' \(line 1\) or 'b/1.wav'"),
        (["u1"], ["v1"], r"No id in hyp \(such as 'v1'\) is in ref \(such as 'u1'\)"),
    ],
)
def test_keys_that_cannot_be_paired_are_refused(references, hypotheses, message):
    with pytest.raises(KospeechError, match=message):
        match(references, hypotheses)
