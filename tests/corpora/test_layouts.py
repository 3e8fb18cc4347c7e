"""One corpus reads the same in every layout and every way of saving it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from kospeech.audio.io.reading import AudioSettings, estimate_seconds, read_audio
from kospeech.corpora import CorpusSettings, read_corpus
from tests.corpora.layouts import CLIPS, LAYOUTS, write
from tests.corpora.savings import SAVINGS, zipped


def assert_is_the_corpus(*sources):
    corpus = read_corpus(sources, CorpusSettings())
    assert corpus.rejections == []
    utterances = sorted(corpus.utterances, key=lambda utterance: utterance.id)
    assert [(each.id, each.raw_text) for each in utterances] == [(clip.id, clip.text) for clip in CLIPS]
    for utterance, clip in zip(utterances, CLIPS, strict=True):
        np.testing.assert_array_equal(read_audio(utterance.audio, AudioSettings()), clip.samples / 32768)
        assert estimate_seconds(utterance.audio, AudioSettings()) == pytest.approx(clip.seconds)
    return corpus


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_and_saving_gives_the_same_ids_texts_and_audio(layout, saving, tmp_path):
    assert_is_the_corpus(write(layout, tmp_path / "corpus", SAVINGS[saving]))


@pytest.mark.parametrize("slice_bytes", [None, 700])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_inside_a_zip_or_its_slices(layout, slice_bytes, tmp_path):
    folder = write(layout, tmp_path / "corpus", SAVINGS["decomposed_names"])
    archive = zipped(folder, tmp_path / "download" / "corpus.zip", slice_bytes)
    assert_is_the_corpus(archive)
    assert_is_the_corpus(archive.parent)


@pytest.mark.parametrize(
    "layout",
    [
        "ksponspeech",
        "ksponspeech_without_scripts",
        "librispeech",
        "kospeech_labels",
        "kaldi",
        "nemo",
        "common_voice",
        "table_of_segments",
    ],
)
def test_a_layout_that_has_splits_keeps_them(layout, tmp_path):
    corpus = read_corpus([write(layout, tmp_path)], CorpusSettings())
    assert {each.id: each.split for each in corpus.utterances} == {clip.id: clip.split for clip in CLIPS}


@pytest.mark.parametrize("layout", ["librispeech", "kaldi", "common_voice", "workbook"])
def test_a_layout_that_has_speakers_keeps_them(layout, tmp_path):
    corpus = read_corpus([write(layout, tmp_path)], CorpusSettings())
    assert {each.id: each.speaker for each in corpus.utterances} == {clip.id: clip.speaker for clip in CLIPS}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_text_of_kospeech_files_is_marked_as_pronunciation(layout, tmp_path):
    corpus = read_corpus([write(layout, tmp_path)], CorpusSettings())
    assert {each.pronunciation_only for each in corpus.utterances} == {layout.startswith("kospeech")}


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("hugging_face", "metadata.csv"),
        ("workbook", "*.xlsx"),
        ("nemo", "*.json"),
        ("kospeech_transcripts", "transcripts.txt"),
        ("ksponspeech", "*"),
        ("commands", "*"),
        ("kaldi", "data/*"),
        ("kaldi", "data/*/wav.scp"),
    ],
)
def test_lists_and_folders_may_be_given_one_by_one(layout, pattern, tmp_path):
    assert_is_the_corpus(*write(layout, tmp_path).glob(pattern))


def test_labels_and_audio_may_be_in_separate_zips(tmp_path):
    folders = write("ksponspeech", tmp_path / "corpus").iterdir()
    assert_is_the_corpus(*(zipped(folder, tmp_path / f"{n}.zip") for n, folder in enumerate(folders)))


def test_a_zip_beside_its_unpacked_copy_is_not_read_twice(tmp_path):
    zipped(write("librispeech", tmp_path / "corpus"), tmp_path / "corpus.zip")
    assert all(each.audio.member is None for each in assert_is_the_corpus(tmp_path).utterances)


def test_korean_names_are_found_under_an_ascii_locale(tmp_path):
    program = (
        "import sys, pathlib; from tests.corpora.test_layouts import assert_is_the_corpus as check;"
        "root = pathlib.Path(sys.argv[1]); check(root); check(root / 'metadata.csv')"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", program, str(write("hugging_face", tmp_path))]
    result = subprocess.run(
        command, env=os.environ | locale, cwd=Path(__file__).parents[2], capture_output=True
    )
    assert result.returncode == 0, result.stderr
