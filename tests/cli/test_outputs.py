"""The guard on every output of every command."""

import shutil
from pathlib import Path

import pytest

from kospeech.alignment.aligning import AlignedClip, Alignment
from kospeech.alignment.script import Sentence
from kospeech.cli import COMMANDS, parser_for
from kospeech.files.locking import output_lock
from tests.support import TINY, contents

MODEL = "--checkpoint", "model.pt"
COMMAND_LINES = {
    "prepare": ("corpus", "--config", "mine.yaml"),
    "eval": (*MODEL, "--data", "corpus"),
    "transcribe": (*MODEL, "corpus/test"),
    "dump_batches": ("--config", "mine.yaml", "data.corpus=corpus"),
    "train_lm": (*MODEL, "text.txt"),
    "average": ("model.pt", "model.pt"),
    "export": MODEL,
    "align": (*MODEL, "talk.opus"),
    "check_labels": (*MODEL, "--data", "corpus", "--out", "list.txt"),
}
READ_ONLY = {"--checkpoint", "--baseline", "--postprocess", "--config", "--lengths", "--against", "--data"}
READ_ONLY |= {"--noise", "--rooms"}
NOT_PATHS = {
    "--host",
    "--port",
    "--split",
    "--rule",
    "--format",
    "--snr",
    "--seed",
    "--min-score",
    "--min-misfit",
}
OUTPUTS = [
    (command, action.option_strings[0], action.metavar)
    for command in COMMANDS
    for parser in [parser_for(command)]
    for action in parser._actions
    if action.dest in (parser.get_default("outputs") or ())
]
FILE_IN_FOLDER = {"prepare": "manifest.jsonl", "eval": "corpus-test.jsonl"}


@pytest.fixture
def attempt(cli, learnt, corpus, tmp_path, monkeypatch):
    """Run a command with one output, among inputs of every kind. A refusal must change nothing."""
    shutil.copytree(corpus, tmp_path / "corpus")
    shutil.copy(TINY, "mine.yaml")
    Path("text.txt").write_text("안녕하세요\n", "utf-8")
    shutil.copy(next(corpus.rglob("*.opus")), "talk.opus")
    shutil.copy("text.txt", "talk.txt")
    clip = AlignedClip(Sentence(1, ["안녕하세요"]), 0.0, 1.0, 1.0)
    monkeypatch.setattr("kospeech.alignment.manifest.align_words", lambda *_: Alignment([clip], [], []))
    cli("export", "--checkpoint", learnt.last, "--out", "model.pt")

    def run(command, flag, target, *more, status=0):
        before = contents(tmp_path)
        printed = cli(command, *COMMAND_LINES[command], flag, target, *more, status=status)
        assert not status or before.items() <= contents(tmp_path).items()
        return printed.err

    return run


def name_for(metavar):
    return "out" + metavar.removeprefix("FILE").removeprefix("DIR").removeprefix("PATH")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_that_could_name_a_file_is_an_input_or_a_guarded_output(command):
    parser = parser_for(command)
    outputs = {flag for name, flag, _ in OUTPUTS if name == command}
    for action in parser._actions:
        takes_text = action.nargs != 0 and not action.choices and action.metavar not in ("N", "K", "P")
        if action.option_strings and takes_text:
            assert action.option_strings[0] in READ_ONLY | NOT_PATHS | outputs
    assert not outputs or "--overwrite" in parser.format_help()


@pytest.mark.parametrize(("command", "flag", "metavar"), OUTPUTS)
def test_no_output_replaces_an_input_or_a_checkpoint_even_with_overwrite(
    command, flag, metavar, attempt, learnt
):
    own = [word for word in COMMAND_LINES[command] if Path(word).is_file()]
    if "corpus" in " ".join(COMMAND_LINES[command]):
        own.append(next(Path("corpus/test").rglob("*.opus")))
    for number, target in enumerate([*own, shutil.copy(learnt.last, "run.pt")]):
        (link := Path(f"{number}{name_for(metavar)}")).symlink_to(target)
        for name in (target, link):
            assert str(name) in attempt(command, flag, name, "--overwrite", status=2)


@pytest.mark.parametrize(("command", "flag", "metavar"), OUTPUTS)
def test_a_foreign_file_needs_overwrite_and_an_earlier_output_does_not(command, flag, metavar, attempt):
    foreign = target = Path(name_for(metavar))
    if metavar == "DIR":
        target.mkdir()
        foreign = target / FILE_IN_FOLDER.get(command, "mine.txt")
    foreign.write_text('{"audio_filepath": "a.wav", "text": "mine"}\n')
    if (command, flag) == ("transcribe", "--out"):  # It numbers its files.
        attempt(command, flag, target, "--overwrite")
        assert "mine" in foreign.read_text()
        return
    assert "--overwrite" in attempt(command, flag, target, status=2)
    attempt(command, flag, target, "--overwrite")
    assert b'"mine"' not in foreign.read_bytes()
    attempt(command, flag, target)


@pytest.mark.parametrize(
    ("command", "flag", "metavar"), [one for one in OUTPUTS if one[:2] != ("transcribe", "--out")]
)
def test_an_output_that_another_command_is_writing_is_refused(command, flag, metavar, attempt):
    target = Path("new", name_for(metavar))
    with output_lock(target / FILE_IN_FOLDER[command] if metavar == "DIR" else target, pytest.fail):
        assert "Another command is writing" in attempt(command, flag, target, status=2)


def test_a_lock_leaves_nothing_behind_and_that_of_a_killed_command_stops_nobody(attempt):
    attempt("transcribe", "--manifest", "new/deep/wrong.suffix", status=2)
    assert not Path("new").exists()
    Path(".a.pt.kospeech.lock").touch()
    attempt("average", "--out", "a.pt")
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("command", ["eval", "prepare"])
def test_the_corpus_is_not_an_output_folder(command, attempt):
    assert "is also an input" in attempt(command, "--out", "corpus", "--overwrite", status=2)


def test_a_model_of_another_kind_is_foreign(attempt):
    attempt("average", "--out", "average.pt")
    attempt("train_lm", "--out", "lm.pt")
    for command, other in (("export", "average.pt"), ("export", "lm.pt"), ("train_lm", "average.pt")):
        assert "--overwrite" in attempt(command, "--out", other, status=2)


def test_an_output_stays_ours_when_its_folder_moves_but_a_copy_under_another_name_is_not(attempt):
    attempt("dump_batches", "--export", "here/plan.jsonl")
    Path("here").rename("there")
    shutil.copy("there/plan.jsonl", "kept.jsonl")
    attempt("dump_batches", "--export", "there/plan.jsonl")
    assert "--overwrite" in attempt("dump_batches", "--export", "kept.jsonl", status=2)


def test_with_nowhere_to_keep_the_record_an_output_is_written_and_then_needs_overwrite(attempt, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("text.txt").absolute()))
    attempt("dump_batches", "--export", "plan.jsonl")
    assert "has no record" in attempt("dump_batches", "--export", "plan.jsonl", status=2)


def test_a_manifest_that_a_person_has_corrected_is_no_longer_ours(attempt):
    attempt("transcribe", "--manifest", "m.jsonl", "--min-confidence=0")
    Path("m.jsonl").write_text(
        Path("m.jsonl").read_text("utf-8").replace('"text": "', '"text": "고침 ', 1), "utf-8"
    )
    assert "already exists" in attempt("transcribe", "--manifest", "m.jsonl", status=2)


@pytest.mark.parametrize("name", ["resolved_config.yaml", "skipped.jsonl"])
def test_a_new_run_replaces_no_foreign_file(name, cli, store):
    Path(name).write_text("mine: 1")
    command = "train", "--config", TINY, f"data.corpus={store}", "run.dir=.", "train.max_updates=1"
    assert name in cli(*command, status=2).err
    assert Path(name).read_text() == "mine: 1"
    cli(*command, "--overwrite")


def test_an_empty_file_may_be_replaced(attempt):
    Path("made_by_mktemp").touch()
    attempt("export", "--out", "made_by_mktemp")
    assert Path("made_by_mktemp").stat().st_size
