"""An export is handed to others, so it holds nothing of the corpus or of the run."""

import json
import shutil
from pathlib import Path

import pytest

import kospeech
from kospeech.audio.io.settings import AudioSettings
from kospeech.formats.checkpoints import load_checkpoint
from kospeech.inference import SavedModel
from kospeech.training.restoring import restore
from tests.support import ROOT, Run
from tests.whisper.conftest import publish

SECRET, SENTENCE = "telltale", "비밀 계좌는 장롱 밑에 있다"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Every path and every speaker has the secret in its name."""
    folder = tmp_path_factory.mktemp(SECRET)
    rows = [
        {"audio_filepath": shutil.copy(clip, folder / f"{SECRET}{n}.opus").name, "text": SENTENCE}
        | {"speaker": f"{SECRET}-{split}", "split": split}
        for n, (clip, split) in enumerate(
            zip(
                sorted((ROOT / "data/sample/dev").rglob("*.opus")),
                ["train", "train", "dev", "test"],
                strict=False,
            )
        )
    ]
    (folder / "all.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    (folder / "words.txt").write_text("장롱", "utf-8")
    shared = "train.max_updates=1", "decode.lm=transcripts", "decode.length_penalty=0.5", "audio.channel=0"
    whisper = (
        f"model={{name: whisper, pretrained: {publish(folder / 'base')}}}",
        "features.mels=80",
        "text.unit=whisper",
    )
    made = {
        name: Run(folder / name, folder / "all.jsonl", *shared, f"decode.hotwords={folder}/words.txt", *own)
        for name, own in {"own": (), "whisper": whisper}.items()
    }
    for run in made.values():
        run.train()
    return made


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("own", "kospeech"),
        ("own", "onnx"),
        ("whisper", "kospeech"),
        ("whisper", "ctranslate2"),
        ("whisper", "huggingface"),
    ],
)
def test_an_export_holds_no_path_speaker_digest_or_sentence(runs, cli, model, kind):
    source = runs[model].last
    assert (
        "decode.lm=transcripts" in cli("export", "--checkpoint", source, f"--format={kind}", "--out=out").err
    )
    task = load_checkpoint(source).state
    private = SECRET, SENTENCE, task["corpus"]["fingerprint"], task["corpus"]["test_ids_hash"]
    held = b"".join(file.read_bytes() for file in [Path("out"), *Path("out").glob("*")] if file.is_file())
    assert [text for text in private if text.encode() in held] == []
    assert task["trained_on"].numpy().tobytes() not in held
    assert kospeech.load("out").backend.card.language_model is None


def test_a_language_model_goes_in_only_when_it_is_named(runs, cli):
    cli("export", "--checkpoint", runs["own"].last, "--out=with.pt", "decode.lm=transcripts")
    assert "decode.lm=built-in" in cli("export", "--checkpoint=with.pt", "--out=without.pt").err
    cli("export", "--checkpoint=with.pt", "--out=again.pt", "--half", "decode.lm=built-in")
    models = [kospeech.load(name).backend.card for name in ("without.pt", "with.pt", "again.pt")]
    assert [(bool(one.language_model), one.decode.length_penalty) for one in models] == [
        (False, 0),
        (True, 0.5),
        (True, 0.5),
    ]
    assert all(list(one.hotwords.phrases) == ["장롱"] for one in models)


def test_an_export_is_scored_on_the_corpus_of_its_baseline_or_on_one_that_is_named(runs, cli):
    source = runs["own"].last
    cli("export", "--checkpoint", source, "--out=out.pt", "decode.lm=transcripts")
    assert "--data" in cli("eval", "--checkpoint=out.pt", status=2).err
    both = json.loads(cli("eval", "--checkpoint=out.pt", "--baseline", source, "--json").out)
    alone = json.loads(
        cli("eval", "--checkpoint=out.pt", "--data", source.parents[1] / "all.jsonl", "--json").out
    )
    assert both["split"] == alone["split"] == "test"
    assert both["errors"] == both["baseline"]["errors"] == alone["errors"]


def test_how_the_corpus_was_read_is_not_how_other_files_are(runs):
    assert load_checkpoint(runs["own"].last).config["audio"]["channel"] == 0
    assert kospeech.load(runs["own"].last).audio.channel is None
    assert kospeech.load(runs["own"].last, "audio.pcm_rate=8000", "loader.workers=1").audio.plain() == (
        AudioSettings(pcm_rate=8000).plain()
    )
    for source, channel in ((None, 0), ("another", None)):
        assert restore(SavedModel.open(runs["own"].last), source).recipe.audio.channel == channel
