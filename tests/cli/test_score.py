import json
import subprocess
import sys
from pathlib import Path

import pytest

from kospeech.cli import main

SCRIPT = Path(__file__).parents[2] / "bin" / "score.py"
FILES = {
    "ref.trn": "eval/E01.pcm :: b/ (3시)/(세 시)에 봐.\neval/E02.pcm :: 어/ 그래?\n",
    "hyp.tsv": "my clips/E02.wav\t어 그레\nmy clips/E01.wav\t3시에 봐\n",
    "spoken.trn": "세 시에 봐 (E01)\n어 그래 (E02)\n",
    "reversed.txt": "E01 (세 시)/(3시)에 봐\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content, encoding="utf-8")


@pytest.fixture
def run(capsys):
    def run(arguments, status=0):
        assert main(["score", *arguments.split()]) == status
        return capsys.readouterr()

    return run


def test_json_has_the_keys_of_the_contract(run):
    printed = run("ref.trn hyp.tsv --json")
    expected = {"errors": 1, "reference_length": 7, "utterances": 2, "rejected": 0, "rule": "speechbrain"}
    assert json.loads(printed.out).items() >= (expected | {"cer": 100 / 7}).items()
    assert not printed.err


def test_text_gives_the_rule_and_the_denominator(run):
    printed = run("ref.trn hyp.tsv --rule icefall").out
    assert all(phrase in printed for phrase in ["33.33%", "icefall: spelling side", "3 in 9 reference"])


def test_all_rules_can_be_seen_at_once(run):
    scores = json.loads(run("ref.trn hyp.tsv --rule all --json").out)
    errors = {name: each["errors"] for name, each in scores.items()}
    assert errors == {"speechbrain": 1, "espnet": 1, "icefall": 3, "kospeech": 4, "fair": 1}


def test_a_second_system_gets_a_paired_test(run):
    result = json.loads(run("ref.trn hyp.tsv --against spoken.trn --json").out)
    assert (result["against"]["errors"], result["comparison"]["wins"], result["comparison"]["losses"]) == (
        1,
        1,
        1,
    )
    assert "hyp.tsv minus spoken.trn" in run("ref.trn hyp.tsv --against spoken.trn").out


def test_reversed_pairs_get_a_warning_whose_remedy_works(run):
    assert "--pair-order pronunciation_first" in run("reversed.txt hyp.tsv").err
    printed = run("reversed.txt hyp.tsv --pair-order pronunciation_first --json")
    assert (json.loads(printed.out)["errors"], printed.err) == (0, "")


def test_a_missing_file_is_a_users_mistake(run):
    printed = run("ref.trn absent.txt --json", status=2)
    assert "absent.txt" in printed.err
    assert not printed.out


def test_scoring_never_imports_torch():
    command = [sys.executable, "-X", "importtime", SCRIPT, "ref.trn", "hyp.tsv"]
    finished = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "rapidfuzz" in imported
    assert "torch" not in imported


MEETING = "김철수: 회의를 시작하겠습니다.\n이영희: 2024년 R&B(음악) 매출은\n좋았습니다.\n김철수: 네.\n"
CUES = (
    "1\n00:00:01,000 --> 00:00:03,000\n[0] 회의를\n시작하겠습니다\n\n"
    "2\n00:00:04,000 --> 00:00:08,000\n[1] 2024년 R&B(음악) 매출이 <i>좋았습니다</i> 네\n"
)
HEARD = "회의를 시작하겠습니다 2024년 R&B(음악) 매출이 좋았습니다 네"


@pytest.mark.parametrize(
    ("name", "content"), [("a.srt", CUES), ("a.txt", HEARD), ("a.tsv", f"my talks/a.wma\t{HEARD}\n")]
)
def test_a_meetings_text_is_scored_as_one_against_its_subtitles_or_its_transcript(run, name, content):
    Path("meeting.txt").write_text(MEETING, "cp949")
    Path(name).write_text(content, "utf-8")
    for files in (f"meeting.txt {name}", f"{name} meeting.txt"):
        result = json.loads(run(f"{files} --plain --json").out)
        assert (result["errors"], result["reference_length"], result["utterances"]) == (1, 31, 1)


def test_a_list_of_clips_is_not_scored_against_subtitles(run):
    Path("a.srt").write_text(CUES, "utf-8")
    assert "ref.trn seems to list utterances" in run("ref.trn a.srt", status=2).err
    Path("named.txt").write_text("녹음1 네\n녹음2 아니요\n", "utf-8")
    for files in ("ref.trn spoken.trn", "named.txt named.txt"):
        assert json.loads(run(f"{files} --plain --json").out)["utterances"] == 2
