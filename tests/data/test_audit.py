"""What `prepare` says about a corpus that may have been read wrongly."""

import shutil

import numpy as np
import pytest
import soundfile
import soxr

from kospeech.errors import KospeechError
from kospeech.tasks import SpeechTask
from kospeech.text.hangul import FINALS, INITIALS, MEDIALS
from kospeech.training import load_recipe
from tests.data.recordings import numbered, recordings
from tests.support import TINY, read_jsonl


@pytest.mark.parametrize(("text", "misread"), [("1호", "ȣ"), ("첫", "ù"), ("책.", "å")])
def test_odd_characters_are_flagged_with_the_remedy(text, misread, cli, tmp_path):
    (recordings(tmp_path / "source", numbered(3)) / "c000.txt").write_bytes(text.encode("cp949"))
    assert "data.encoding" in cli("prepare", "source", "--out", "store").out
    assert {"id": "c000", "flag": "odd characters", "detail": misread} in read_jsonl(
        tmp_path / "store/flagged.jsonl"
    )
    cli("prepare", "source", "--out", "store", "data.encoding=cp949")
    assert read_jsonl(tmp_path / "store/manifest.jsonl")[0]["raw_text"] == text
    assert (
        "is not an encoding" in cli("prepare", "source", "--out", "store", "data.encoding=hex", status=2).err
    )


def test_rejections_are_given_and_limited_in_hours(cli, tmp_path):
    recordings(recordings(tmp_path / "source", numbered(10)), {"long": "아주 긴 녹음"}, seconds=121)
    assert "(121 s), or 92% of the audio" in cli("prepare", "source", "--out", "store", status=2).err
    assert (
        "Rejected: 1, with 0.03 hours (121 s)"
        in cli("prepare", "source", "--out", "store", "data.max_rejected=1").out
    )


def test_long_recordings_with_scripts_lead_to_align(cli, tmp_path):
    talks = recordings(tmp_path / "source/my talks", {"a": "첫 문장.\n둘째 문장.", "b": "대본"}, seconds=3)
    command = f"kospeech align '{talks}' --out clips.jsonl\n"
    assert (
        command in cli("train", "--config", TINY, "data.corpus=source", "audio.max_seconds=2", status=2).err
    )
    recordings(tmp_path / "source", numbered(3))
    assert command in cli("prepare", "source", "--out=a", "audio.max_seconds=2", "data.max_rejected=1").out


def test_speakers_that_are_not_known_are_not_called_unshared(cli, corpus, tmp_path):
    recordings(tmp_path / "source", numbered(10))
    assert "Speakers shared with train: unknown. If dev or test" in cli("prepare", "source", "--out", "a").out
    assert "unknown" not in cli("prepare", corpus, "--out", "b").out


def test_training_on_a_raw_source_tells_what_the_audit_finds(cli, tmp_path):
    rows = [
        f"c{n:03}.pcm,문장 {n},{'kim' if n % 2 else 'lee'},{'train' if n < 8 else 'dev'}" for n in range(10)
    ]
    source = recordings(tmp_path / "source", numbered(10))
    (source / "list.csv").write_text("\n".join(["path,text,speaker,split", *rows]), "utf-8")
    shutil.copy(source / "c000.pcm", source / "c009.pcm")
    command = "train", "--config", TINY, "data.corpus=source", "data.test_share=0", "run.dir=run"
    said = cli(*command, "train.max_updates=1").err
    assert "Warning: dev shares 2 speaker(s) and 1 clip(s) with train" in said
    (flagged,) = tmp_path.glob("cache/*/flagged.jsonl")
    assert str(flagged) in said and [flag["id"] for flag in read_jsonl(flagged)] == ["c009"]
    assert "dev shares" not in cli(*command, "train.max_updates=2").err


def test_telephone_clips_without_a_header_are_noticed(cli, corpus, tmp_path):
    source = shutil.copytree(corpus, tmp_path / "source")
    for clip in source.rglob("*.opus"):
        soxr.resample(*soundfile.read(clip, dtype="int16"), 8000).tofile(clip.with_suffix(".pcm"))
        clip.unlink()
    assert "try audio.pcm_rate=8000" in cli("prepare", source, "--out", "store").out
    assert "pcm_rate" not in cli("prepare", source, "--out", "store", "audio.pcm_rate=8000").out


def set_up_with_vocabulary(tokens, corpus, tmp_path):
    rows = "".join(f"{n},{token},1\n" for n, token in enumerate(["<pad>", "<sos>", "<eos>", *tokens]))
    (tmp_path / "vocabulary.csv").write_text(f"id,grpm,freq\n{rows}", "utf-8")
    settings = (
        f"data.corpus={corpus}",
        f"data.cache_dir={tmp_path}",
        f"text.vocabulary={tmp_path}/vocabulary.csv",
    )
    return SpeechTask.set_up(load_recipe(None, settings), 1)


def test_a_vocabulary_of_graphemes_is_read_as_jamo(tmp_path):
    source = recordings(tmp_path / "source", {"a": "값 비싼 책"})
    task = set_up_with_vocabulary(["|", *INITIALS, *MEDIALS, *FINALS], source, tmp_path)
    ids = task.train_set.fetch(np.array([0]), 0).targets[0].tolist()
    assert (len(ids), ids.count(3)) == (13, 2)
    assert SpeechTask.restore(task.settings, task.state()).tokenizer.decode(ids) == "값 비싼 책"


def test_a_vocabulary_that_misses_most_of_the_text_is_an_error(corpus, tmp_path):
    with pytest.raises(KospeechError, match=r"vocabulary\.csv lacks \d+% of the corpus's text"):
        set_up_with_vocabulary("abc가", corpus, tmp_path)
