import json

import pytest

from kospeech.errors import KospeechError
from kospeech.text.characters import PAD_TOKEN
from kospeech.text.units import UNITS, TextSettings, restore_tokenizer, save_tokenizer

TEXTS = ["오늘 날씨가 좋다", "값이 30% 올랐어", "오늘 TV 봤어"]


def fit(unit, texts=TEXTS, **settings):
    return UNITS[unit].fit(texts, TextSettings(unit=unit, **settings))


@pytest.mark.parametrize("texts", [["가"], ["".join(map(chr, range(0xAC00, 0xAC00 + 3000)))]])
def test_the_syllable_vocabulary_has_the_same_ids_whatever_the_corpus_s_size(texts):
    tokenizer = fit("syllable", texts)
    assert (len(tokenizer), tokenizer.unknown, tokenizer.start, tokenizer.end) == (2040, 2036, 2037, 2038)
    assert tokenizer.pad == PAD_TOKEN == 2039
    assert tokenizer.encode("힣") == [2036]


def test_only_used_ids_and_the_end_may_be_emitted():
    assert fit("syllable", ["가 나"]).emittable().nonzero()[0].tolist() == [0, 1, 2, 2038]


@pytest.mark.parametrize("unit", [unit for unit in UNITS if unit != "whisper"])  # Its own tests have a model.
def test_text_survives_encoding_with_a_saved_tokenizer(unit):
    tokenizer = fit(unit)
    restored = restore_tokenizer(json.loads(json.dumps(save_tokenizer(unit, tokenizer))))
    assert [restored.decode(tokenizer.encode(text)) for text in TEXTS] == TEXTS
    assert tokenizer.covers("값")
    assert not tokenizer.covers("Q")


def test_jamo_spell_syllables_that_training_never_saw():
    tokenizer = fit("jamo")
    assert tokenizer.decode(tokenizer.encode("똠 뷁")) == "똠 뷁"


def test_jamo_may_follow_each_other_only_as_they_do_in_syllables():
    tokenizer = fit("jamo")
    initial, medial, final, space = tokenizer.encode("값 ")
    kinds = initial, medial, final, space, tokenizer.end
    allowed = {a: [b for b in kinds if tokenizer.successors()[a, b]] for a in (initial, medial, final)}
    assert allowed[initial] == [medial]
    assert allowed[medial] == [initial, final, space, tokenizer.end]
    assert allowed[final] == [initial, space, tokenizer.end]


def test_too_few_subwords_are_refused_with_the_number_that_is_needed():
    with pytest.raises(KospeechError, match=r"text\.subwords=10.*or more"):
        fit("subword", subwords=10)


def test_an_imported_vocabulary_keeps_its_ids_and_drops_what_it_lacks(tmp_path):
    (tmp_path / "v.csv").write_text("id,char,freq\n0,<pad>,0\n1,<sos>,0\n2,<eos>,0\n3, ,9\n4,가,5\n", "utf-8")
    tokenizer = fit("syllable", vocabulary=str(tmp_path / "v.csv"))
    assert (tokenizer.pad, tokenizer.encode("가나 가")) == (0, [4, 3, 4])
