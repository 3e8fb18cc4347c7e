"""Counting and pruning n-grams, and reading ARPA files."""

import gzip
import lzma
import math
from collections import Counter

import numpy as np
import pytest
import torch

import kospeech
from kospeech import KospeechError
from kospeech.decoding import NgramModel, counting
from kospeech.decoding.counting import Pruning, count_ngrams
from kospeech.inference.language_models import load_language_model
from kospeech.text.units import UNITS, TextSettings
from tests.support import clips_in, load_trained

SIZE, START, END = 12, 10, 11


def sentences(seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.zipf(1.6, rng.integers(9)).clip(max=10) - 1).tolist() for _ in range(300)]


def step_through(scorer, start, ids):
    """[tokens + 1, ids]: the scores before each token, and after the last."""
    state, rows = scorer.start(torch.tensor([[start]])), []
    for token in (start, *ids):
        scores, state = scorer.step(state, torch.tensor([token]))
        rows.append(scores[0])
    return torch.stack(rows)


def spelt_out(levels):
    ngrams, numbered = set(), [()]
    for level in levels:
        numbered = [(*numbered[key // SIZE], key % SIZE) for key in level.keys.tolist()]
        ngrams.update(numbered)
    return ngrams


@pytest.mark.parametrize(
    "pruning", [Pruning(), Pruning(min_count=3), Pruning(max_ngrams=200), Pruning(max_ngrams=1)]
)
def test_counting_in_chunks_changes_nothing_and_pruning_keeps_the_commonest(pruning, monkeypatch):
    whole = count_ngrams(sentences(), SIZE, START, END, 4, pruning)
    monkeypatch.setattr(counting, "CHUNK_TOKENS", 150)
    chunked = count_ngrams(iter(sentences()), SIZE, START, END, 4, pruning)
    np.testing.assert_equal(chunked, whole)

    marked = [(START, *ids, END) for ids in sentences()]
    counts = Counter(
        one[at : at + n] for one in marked for n in range(1, 5) for at in range(len(one) - n + 1)
    )
    kept = spelt_out(whole.levels)
    assert kept == {ngram for ngram, count in counts.items() if count >= whole.min_counts[len(ngram) - 1]}
    assert len(kept) <= max(SIZE, pruning.max_ngrams)
    for ids in sentences(1)[:10]:
        chances = step_through(NgramModel(whole.levels, SIZE), START, ids).exp()
        torch.testing.assert_close(chances.sum(1), torch.ones(len(ids) + 1))


def test_train_lm_reads_compressed_text_in_any_encoding_and_says_what_it_pruned(learnt, cli, tmp_path):
    text = "오늘 날씨가 좋다\r\n\r\n내일 날씨가 좋다\r\n" * 3 + "비가 온다"
    (tmp_path / "plain.txt").write_text(text, "utf-8")
    (tmp_path / "a.txt.xz").write_bytes(lzma.compress(text.encode("cp949")))
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    models = []
    for name in ("plain.txt", "a.txt.xz", "b.txt.gz"):
        printed = cli("train_lm", "--checkpoint", learnt.last, name, "--out=lm.pt", "--max-ngrams=130")
        assert "from 7 sentences" in printed.out
        assert "To stay within 130 n-grams" in printed.err
        models.append(load_trained(learnt.last, ["decode.lm=lm.pt"]).model.card.language_model.levels)
        np.testing.assert_equal(models[-1], models[0])
    (tmp_path / "cut.txt.xz").write_bytes(lzma.compress(text.encode())[:-20])
    assert (
        "Cannot read cut.txt.xz"
        in cli("train_lm", "--checkpoint", learnt.last, "cut.txt.xz", "--out=x", status=2).err
    )


def arpa_text(table):
    """From the log10 probability and back-off of each n-gram."""
    lengths = range(1, max(map(len, table)) + 1)
    lines = ["", "\\data\\", *(f"ngram {n}={sum(len(one) == n for one in table)}" for n in lengths)]
    for n in lengths:
        lines += ["", f"\\{n}-grams:"]
        lines += [
            f"{p}\t{' '.join(one)}" + (f"\t{b}" if b else "")
            for one, (p, b) in table.items()
            if len(one) == n
        ]
    return "\n".join([*lines, "", "\\end\\", ""])


def random_table(words, seed):
    rng, table = (
        np.random.default_rng(seed),
        {("<unk>",): (-5.0, 0), ("<s>",): (-99, -0.4), ("</s>",): (-1.0, 0)},
    )
    for word in words:
        table[word,] = tuple(-rng.random(2).round(3))
    for _ in range(25):
        said = ("<s>", *rng.choice(words, 3).tolist(), "</s>")
        for n in (2, 3):
            for at in range(len(said) - n + 1):
                table.setdefault(
                    said[at : at + n], (-round(rng.random(), 3), -round(rng.random(), 3) * (n < 3))
                )
    return table


def by_the_book(table, words):
    """The natural log of a sentence's probability."""

    def score(ngram):
        return table[ngram][0] if ngram in table else table.get(ngram[:-1], (0, 0))[1] + score(ngram[1:])

    said = ("<s>", *(word if (word,) in table else "<unk>" for word in words), "</s>")
    return math.log(10) * sum(score(said[max(0, at - 2) : at + 1]) for at in range(1, len(said)))


def total(scorer, tokenizer, text):
    ids = tokenizer.encode(text)
    return float(step_through(scorer, tokenizer.start, ids)[range(len(ids) + 1), [*ids, tokenizer.end]].sum())


def tokenizer_of(unit):
    return UNITS[unit].fit(["가나 다라 마"], TextSettings(unit=unit))


WORDS = ["가", "가나", "가나다", "나라", "다라마", "라마"]


@pytest.mark.parametrize("space", ["|", "▁", "<space>", ""])
def test_an_arpa_file_over_syllables_scores_as_the_format_defines(space, tmp_path):
    table, tokenizer = random_table([*"가나다라", *filter(None, [space])], 0), tokenizer_of("character")
    (tmp_path / "lm.arpa").write_text(arpa_text(table), "utf-8")
    scorer, rng = load_language_model(tmp_path / "lm.arpa", tokenizer), np.random.default_rng(0)
    for _ in range(20):
        text = " ".join(rng.choice(WORDS, rng.integers(4)))
        said = filter(None, (space if character == " " else character for character in text))
        assert total(scorer, tokenizer, text) == pytest.approx(by_the_book(table, said), abs=1e-3)


@pytest.mark.parametrize("unit", ["syllable", "jamo"])
def test_an_arpa_file_over_words_scores_as_the_format_defines(unit, tmp_path):
    table, tokenizer = random_table(WORDS, 1), tokenizer_of(unit)
    (tmp_path / "lm.arpa.gz").write_bytes(
        gzip.compress(arpa_text(table).replace("\n", "\r\n").encode("cp949"))
    )
    scorer, rng = load_language_model(tmp_path / "lm.arpa.gz", tokenizer), np.random.default_rng(0)
    for _ in range(20):  # 다라 only begins a word, so it is unknown.
        words = rng.choice([*WORDS, "다라"], rng.integers(5)).tolist()
        assert total(scorer, tokenizer, " ".join(words)) == pytest.approx(by_the_book(table, words), abs=1e-3)
    assert (
        total(scorer, tokenizer, "마마마") < total(scorer, tokenizer, "마마") < by_the_book(table, ["마마"])
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\end\\", "", "is cut short"),
        ("ngram 1=9", "ngram 1=8", "line 18: it declares 8 1-grams, but has 9"),
        ("ngram 1=9", "ngram 1=999999999", "the limit is"),
        ("-5.0\t<unk>", "nan\t<unk>", "line 8: expected a log probability"),
        ("\t<s> 가나\t", "\t<s> 없음\t", "'없음' is not among the 1-grams"),
        ("\t<s> 가나\t", "\t</s> 가나\t", "but not the 2-gram that begins it"),
        ("ngram", "words", "neither an ARPA file nor"),
        ("\n\\data", "mmap lm http", "KenLM's binary format"),
    ],
)
def test_a_damaged_arpa_file_is_refused_with_its_place(old, new, message, tmp_path):
    (tmp_path / "lm.arpa").write_text(arpa_text(random_table(WORDS, 1)).replace(old, new), "utf-8")
    with pytest.raises(KospeechError, match=rf"lm\.arpa.*{message}"):
        load_language_model(tmp_path / "lm.arpa", tokenizer_of("syllable"))


@pytest.mark.parametrize(
    ("unit", "words"), [("jamo", [*"가나다"]), ("syllable", ["the", "cat"]), ("subword", WORDS[1:])]
)
def test_an_arpa_file_over_other_units_is_refused(unit, words, tmp_path):
    (tmp_path / "lm.arpa").write_text(arpa_text(random_table(words, 1)), "utf-8")
    with pytest.raises(KospeechError, match="which this model cannot score"):
        load_language_model(tmp_path / "lm.arpa", tokenizer_of(unit))


def test_an_export_holds_its_arpa_model(learnt, corpus, cli, tmp_path):
    def best(*arguments):
        return kospeech.load(*arguments).backend.decode(clips_in(corpus / "train", 1))[0].alternatives[0]

    words = sorted(set(" ".join(load_trained(learnt.last).task.training_texts()).split()))
    (tmp_path / "lm.arpa").write_text(arpa_text(random_table(words, 0)), "utf-8")
    search = "decode.lm=lm.arpa", "decode.beam=3", "decode.lm_weight=1"
    cli("export", "--checkpoint", learnt.last, "--out=model.pt", *search)
    with_file, without = best(learnt.last, *search), best(learnt.last, *search, "decode.lm_weight=0")
    (tmp_path / "lm.arpa").unlink()
    assert best("model.pt") == with_file and with_file.score < without.score
