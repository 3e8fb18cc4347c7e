"""The tutorial's commands, with a tiny random Whisper in place of the download."""

import re
import shlex
import subprocess
import sys

from tests.support import ROOT

QUICK = "decode.max_tokens_per_second=0.2"


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_both_languages_have_the_same_commands_and_output():
    assert blocks("tutorial.md", r"\w+") == blocks("tutorial.ko.md", r"\w+")


def test_its_commands_run(published, learnt, corpus, cli, tmp_path, monkeypatch, capsys):
    """The tests' aligner knows only a few of the sentences, so their own corpus is prepared after it."""
    session = "".join(blocks("tutorial.md", "console")).replace("prepare clips.jsonl", f"prepare {corpus}")
    session = session.replace("../runs/las/checkpoint_best.pt", str(learnt.best))
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*?)(?=\$|\Z)", session, re.MULTILINE):
        command = command.replace("openai/whisper-tiny", str(published))
        program, *words = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(words[0])
        elif program == "python":
            assert subprocess.check_output([sys.executable, ROOT / words[0], *words[1:]], text=True) == shown
        else:
            cli(*words, *[QUICK] * (words[0] not in ("align", "prepare")))
    written = {path.name for path in (tmp_path / "practice").iterdir()}
    assert written >= {"clips.jsonl", "store", "baseline.html", "run", "report.html", "model.pt"}
    monkeypatch.setattr("kospeech.whisper.tokens.WhisperTokenizer.decode", lambda *_: "네")
    exec(*blocks("tutorial.md", "python"))
    assert set(capsys.readouterr().out.split()) == {"네"}
