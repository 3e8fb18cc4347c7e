import random
from types import SimpleNamespace

import pytest
import torch

import kospeech
from kospeech import KospeechError
from kospeech.decoding.hotwords import HotwordScorer, read_hotwords
from kospeech.text.units import UNITS, TextSettings
from tests.support import clips_in

TEXTS = ["가나 다라 가나다 나다 라가 다라가 가 나 abc 24"] * 3


def tokenizer_of(unit):
    return UNITS[unit].fit(TEXTS, TextSettings(unit=unit, subwords=30))


def bonus(scorer, tokenizer, text):
    total, state, last = 0.0, scorer.start(None), tokenizer.start
    for token in [*tokenizer.encode(text), tokenizer.end]:
        scores, state = scorer.step(state, torch.tensor([last]))
        total, last = total + float(scores[0, token]), token
    return total


@pytest.mark.parametrize("unit", ["syllable", "jamo", "subword"])
def test_a_text_keeps_the_bonus_of_just_the_phrases_that_begin_its_words(unit):
    tokenizer, draw = tokenizer_of(unit), random.Random(0)

    def words(count):
        return " ".join("".join(draw.choices("가나다라", k=draw.randint(1, 3))) for _ in range(count))

    for _ in range(100):
        phrases, text = {words(draw.choice([1, 1, 2])): draw.choice([1, 2.5]) for _ in range(6)}, words(6)
        rests = [" ".join(text.split()[place:]) for place in range(6)]
        worth = {
            phrase: weight * max(len(phrase.replace(" ", "")) - 1, 0.5) for phrase, weight in phrases.items()
        }
        wanted = sum(max([0, *(worth[one] for one in phrases if rest.startswith(one))]) for rest in rests)
        assert bonus(HotwordScorer(phrases, tokenizer), tokenizer, text) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
def test_a_file_is_read_however_it_was_saved(tmp_path, capsys, encoding):
    lines = "가나  다라\t2.5", "", " 나다 :3 ", "라가\t", "ABC 24", "없는 글자", "다라 2.4"
    (tmp_path / "words.txt").write_bytes("\r\n".join(lines).encode(encoding))
    phrases = read_hotwords(tmp_path / "words.txt", tokenizer_of("syllable"))
    assert phrases == {"가나 다라": 2.5, "나다": 3, "라가": 1, "abc 24": 1}
    warnings = capsys.readouterr().err
    assert "'없는 글자' (line 6)" in warnings and "part of the phrase in '다라 2.4' (line 7)" in warnings


@pytest.mark.parametrize("line", ["가나\tmany", "가나\t-1", "가나 :0", "가나\tnan", "가나\t99", "가" * 101])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "words.txt").write_text(f"나다\n{line}", "utf-8")
    with pytest.raises(KospeechError, match=r"words\.txt, line 2"):
        read_hotwords(tmp_path / "words.txt", tokenizer_of("syllable"))


def test_a_hot_word_is_written_and_an_export_keeps_it_without_its_file(learnt, corpus, cli, tmp_path):
    clip = clips_in(corpus / "train", 1)[0]
    text = kospeech.load(learnt.best).transcribe(clip)
    word = text.replace(" ", "")[2::-1]
    (file := tmp_path / "words.txt").write_text(f"{word}\t10", "utf-8")
    cli("export", "--checkpoint", learnt.best, "--out=model.pt", f"decode.hotwords={file}", "decode.beam=8")
    file.unlink()
    assert word in kospeech.load("model.pt", "decode.hotword_weight=30").transcribe(clip) and word not in text
    assert word not in kospeech.load("model.pt", "decode.hotwords=null").transcribe(clip)
    assert (
        "no effect"
        in cli("eval", "--checkpoint=model.pt", "decode.search=ctc_greedy", "decode.hotwords=x", status=2).err
    )


def test_a_weight_may_follow_a_comma_or_a_colon_unless_that_is_within_a_number(tmp_path):
    lines = "버즈,2", "페이: 1.5", "카카오톡,", "요한복음 3:16", "1,000", "네, 2번", "S24 :3"
    (tmp_path / "words.csv").write_text("\n".join(lines), "utf-8")
    phrases = read_hotwords(tmp_path / "words.csv", SimpleNamespace(covers=lambda _: True))
    assert phrases == {
        "버즈": 2,
        "페이": 1.5,
        "카카오톡": 1,
        "요한복음 3:16": 1,
        "1,000": 1,
        "네, 2번": 1,
        "S24": 3,
    }
