"""Scoring a text-to-text model on the splits of a store."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

from kospeech.console import say, warn
from kospeech.corpora.splits import split_of_cell
from kospeech.data.store.base import WHOLE_CORPUS
from kospeech.scoring.totals import error_rate
from kospeech.tasks.evaluator import Evaluator, SplitResult, describe_search
from kospeech.translation.store import PairStore
from kospeech.translation.translator import Translator

NO_BLEU = "BLEU needs the extra kospeech[bleu]: run `pip install sacrebleu`."


def has_bleu() -> bool:
    return find_spec("sacrebleu") is not None


def score_sentences(references: Sequence[str], hypotheses: Sequence[str], tokenize: str) -> dict[str, Any]:
    """In percent, and no rule forgives spaces or punctuation. Without sacrebleu, `bleu` is None."""
    pairs = list(zip(references, hypotheses, strict=True))
    exact = 100 * sum(reference == hypothesis for reference, hypothesis in pairs) / len(pairs)
    bleu = signature = None
    if has_bleu():
        from sacrebleu import BLEU

        metric = BLEU(tokenize=tokenize, force=True)
        bleu, signature = metric.corpus_score(hypotheses, [references]).score, str(metric.get_signature())
    return {"cer": error_rate(pairs), "exact_match": exact, "bleu_signature": signature, "bleu": bleu}


class PairEvaluator(Evaluator):
    record_fields = "id", "source", "reference", "hypothesis", "score"
    listed_fields = {"src": "source", "ref": "reference", "hyp": "hypothesis"}  # noqa: RUF012

    def __init__(self, translator: Translator, store: PairStore, is_own: bool) -> None:
        """The store `is_own` if the model was trained on it."""
        self.settings, self.translator = translator.settings, translator
        self.store, self._is_own = store, is_own

    def splits(self, asked: str | None) -> list[str]:
        """By default the test splits. Another corpus that has none of its own is scored whole."""
        if asked:
            return ["dev" if split_of_cell(asked) == "dev" else asked]
        unwanted = "train", "dev", *(() if self._is_own else self.store.origin.drawn_splits)
        splits = [split for split in self.store.sizes if split not in unwanted]
        if not splits:
            say("This corpus has no test split, so all its pairs are scored, trained on or not.")
        return splits or [WHOLE_CORPUS]

    def score(self, split: str) -> SplitResult:
        pairs = self.store.pairs(split)
        found = self.translator.translate_all([pair.source for pair in pairs])
        records: list[dict[str, Any]] = [
            dict(zip(self.record_fields, (*pair, *translation), strict=True))
            for pair, translation in zip(pairs, found, strict=True)
        ]
        texts = {ending: [record[key] for record in records] for ending, key in self.listed_fields.items()}
        counts = self.store.origin.rejected
        rejected = sum(counts.values()) if split == WHOLE_CORPUS else counts.get(split, 0)
        search = self.settings.decode.model_dump(exclude={"batch_tokens"})
        figures = {"split": split, "sentences": len(pairs), "rejected": rejected, "search": search}
        figures |= score_sentences(texts["ref"], texts["hyp"], self.settings.score.tokenize)
        if figures["bleu"] is None:
            warn(NO_BLEU)
        return SplitResult(split, figures, "\n".join(_lines(records, figures)), records, texts)


def _lines(records: list[dict[str, Any]], result: dict[str, Any]) -> Iterator[str]:
    """As fairseq-generate prints them."""
    for number, record in enumerate(records):
        yield f"S-{number}\t{record['source']}\nT-{number}\t{record['reference']}"
        yield f"H-{number}\t{record['score']:.4f}\t{record['hypothesis']}"
    partial = f" ({result['rejected']:,} rejected, so the score is partial)" if result["rejected"] else ""
    yield f"{result['split']}: {result['sentences']:,} sentences{partial}"
    yield f"Search: {describe_search(result['search'])}"
    yield f"Exact match {result['exact_match']:.2f}%, CER {result['cer']:.2f}% with spaces and punctuation"
    if result["bleu"] is not None:
        yield f"BLEU {result['bleu']:.2f} ({result['bleu_signature']})"
