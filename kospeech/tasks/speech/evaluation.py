"""Scoring a recogniser on the splits of a corpus."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kospeech.console import format_table, progress_bar, say, warn
from kospeech.data import Loader
from kospeech.data.audit import draft_warnings
from kospeech.data.store.base import WHOLE_CORPUS
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.inference import CardBackend, SpeechModel
from kospeech.scoring import Rule, Score, UtteranceScore, compare, score
from kospeech.scoring.analysis import rates_by
from kospeech.scoring.comparison import Comparison
from kospeech.tasks.evaluator import Evaluator, SplitResult, describe_search
from kospeech.tasks.speech.conditions import Condition
from kospeech.tasks.speech.hearing import hear_clips, hear_features
from kospeech.tasks.task import sample_evenly
from kospeech.text.notation import NotationSettings, shows_notation

Decoded = tuple[dict[str, str], dict[str, str]]
"""By id, the texts of a batch, and why each of its other clips could not be read."""


@dataclass(frozen=True)
class SpeechResult(SplitResult):
    score: Score
    rows: list[int]
    """Where each utterance of the score is in the store."""
    conditions: list[tuple[Condition, Score]]


class SpeechEvaluator(Evaluator):
    listed_fields = {"ref": "reference", "hyp": "hypothesis"}  # noqa: RUF012

    def __init__(
        self,
        task: Any,
        model: CardBackend,
        store: Store,
        rule: Rule,
        notation: NotationSettings,
        conditions: Sequence[Condition] = (),
    ) -> None:
        self.task, self.model, self.store, self.rule, self.notation = task, model, store, rule, notation
        self.conditions = conditions
        self.search = model.settings.in_use(model.card.trained_heads, model.tokenizer.no_speech is not None)
        self._warn_of_other_side()

    def for_baseline(self, task: Any, model: CardBackend) -> Self:
        return type(self)(task, model, self.store, self.rule, self.notation, self.conditions)

    def splits(self, asked: str | None) -> list[str]:
        """By default the test splits. Another corpus that has none of its own is scored whole."""
        if asked:
            return [asked]
        # A model with no corpus takes the drawn split too, so that it is a baseline for runs on this one.
        store, known = self.store, self.task.corpus["test_ids_hash"]
        own = known in (None, store.test_ids_hash())
        splits = [split for split in store.test_splits if own or split not in store.origin.drawn_splits]
        if not splits:
            say(f"This corpus has no test split, so all {len(store):,} clips are scored, trained on or not.")
        elif known is None and splits[0] in store.origin.drawn_splits:
            say("Scoring the test split that a run on this corpus would draw. `--split all` scores it all.")
        return splits or [WHOLE_CORPUS]

    def rows(self, split: str) -> np.ndarray:
        return np.sort(np.concatenate([self.store.rows(name) for name in self._parts_of(split)]))

    def _parts_of(self, split: str) -> list[str]:
        return self.store.splits if split == WHOLE_CORPUS and split not in self.store.splits else [split]

    def score(self, split: str) -> SpeechResult:
        store, splits, rows = self.store, self._parts_of(split), self.rows(split)
        entries = {entry.id: entry for entry in map(store.entry, rows.tolist())}
        references = {clip: entry.raw_text for clip, entry in entries.items()}
        trained_on = int(self.task.was_trained_on(store, rows).sum())
        for warning in [*draft_warnings(store, splits), *self._doubts(split, rows, references, trained_on)]:
            warn(warning)
        hypotheses, seconds = self.decode(split, rows)

        rejected = store.origin.rejected
        earlier = rejected.get(split, 0) if splits == [split] else sum(rejected.values())
        plain = {clip for clip, entry in entries.items() if entry.is_plain_under(self.notation)}
        speakers = {clip: entry.speaker for clip, entry in entries.items()}
        reading = self.rule, self.notation.order, plain, speakers
        result = score(references, hypotheses, *reading)
        result = replace(result, rejected=result.rejected + earlier)
        harder = [
            (condition, score(references, self.decode(split, rows, condition)[0], *reading))
            for condition in self.conditions
        ]
        places = dict(zip(entries, rows.tolist(), strict=True))
        scored = [places[one.id] for one in result.utterances]
        has_sources = len(store.origin.source_names) > 1
        by_source = rates_by(result.utterances, list(map(store.source_name, scored))) if has_sources else []
        speed = sum(entry.duration for entry in entries.values()) / seconds
        samples = "".join(
            f"  REF {one.reference}\n  HYP {one.hypothesis}\n\n" for one in sample_evenly(result.utterances)
        )
        heading = f"\n{split}: decoded {speed:,.0f} s of audio a second\n\n"
        figures = {"split": split, **result.to_json(), "speed": speed, "search": self.search}
        figures["trained_on"] = trained_on
        figures["drafts"] = sum(store.origin.drafts.get(name, 0) for name in splits)
        if by_source:
            figures["sources"] = by_source
        if harder:
            figures["conditions"] = [_figures(*pair) for pair in harder]
        text = heading + samples + _summary(result, self.search) + _source_table(by_source) + _table(harder)
        records = [_record(one, entries[one.id]) for one in result.utterances]
        listings = {
            ending: [f"{clip} :: {' '.join(texts[clip].split())}" for clip in references if clip in texts]
            for ending, texts in (("ref", references), ("hyp", hypotheses))
        }
        return SpeechResult(split, figures, text, records, listings, result, scored, harder)

    def attention_picture(self, row: int) -> bytes | None:
        """Of where the model looks in a row of the store, if it can be drawn."""
        batch = self.task.evaluation_set(self.store, np.array([row])).fetch(np.array([0]), 0)
        return self.model.attention_picture(batch) if batch and isinstance(self.model, SpeechModel) else None

    def decode(
        self, split: str, rows: np.ndarray, condition: Condition | None = None
    ) -> tuple[dict[str, str], float]:
        """The text of each clip that can be read, and the seconds that decoding took."""
        hypotheses: dict[str, str] = {}
        from_features = "features" in self.model.can and condition is None
        batches = self._decode_features(rows) if from_features else self._decode_audio(rows, condition)
        began = time.monotonic()
        with progress_bar(f"{split}, {condition.name}" if condition else split, len(rows)) as advance:
            for texts, unread in batches:
                for clip, reason in unread.items():
                    warn(f"{clip} counts as wrong, because it could not be read: {reason}")
                hypotheses |= texts
                advance(len(texts) + len(unread))
        return hypotheses, time.monotonic() - began

    def _decode_features(self, rows: np.ndarray) -> Iterator[Decoded]:
        assert isinstance(self.model, SpeechModel)
        dataset = self.task.evaluation_set(self.store, rows)
        plan = self.model.decoding_plan(dataset.lengths(0).source)
        with closing(Loader(dataset, self.task.settings.loader).load(plan)) as batches:
            for places, batch in zip(plan, batches, strict=True):
                yield hear_features(self.model, batch, self.store, rows[places]), batch.skipped

    def _decode_audio(self, rows: np.ndarray, condition: Condition | None) -> Iterator[Decoded]:
        for places in self.model.decoding_plan(self.task.front_end.count_frames(self.store.samples[rows])):
            clips, unread = {}, {}
            for row in rows[places].tolist():
                try:
                    clips[self.store.id(row)] = (
                        condition.play(self.store, row) if condition else self.store.read_audio(row)
                    )
                except UnusableUtterance as problem:
                    unread[self.store.id(row)] = str(problem)
            yield hear_clips(self.model, clips), unread

    def _doubts(
        self, split: str, rows: np.ndarray, references: dict[str, str], trained_on: int
    ) -> Iterator[str]:
        """The reasons why a score on these rows would mislead."""
        if trained_on and split != "train":
            yield (
                f"The model was trained on {trained_on:,} of the {len(rows):,} clips in {split}, so this "
                "score is better than new speech would get."
            )
        marked = sum(map(shows_notation, references.values())) if self.rule.notation == "plain" else 0
        if 10 * marked > len(references):
            yield (
                f"The references in {split} seem to be in AI Hub's notation, but are read as plain. Set "
                "text.notation=spelling."
            )

    def _warn_of_other_side(self) -> None:
        """A model or references on one side of the pairs cannot be compared with scores on the other."""
        rule, side = self.rule, self.model.card.notation
        if rule.forgives_readings:
            return
        if self.store.origin.pronunciation_only and rule.notation != "pronunciation":
            warn(
                f"These references hold only the pronunciation side, and the rule {rule.name} is for "
                "spelling. The score is not comparable with others under it; --rule kospeech is."
            )
        elif (side == "pronunciation") != (rule.notation == "pronunciation"):
            warn(
                f"The model writes the {side} side, and the rule {rule.name} scores {rule.notation}: even "
                "perfect output would show errors. Choose another --rule."
            )


def compare_results(result: SpeechResult, baseline: SpeechResult) -> tuple[dict[str, Any], str]:
    """The test between two models on one split, as JSON and for a reader."""
    if unshared := set(result.score.missing) ^ set(baseline.score.missing):
        raise KospeechError(
            f"{len(unshared):,} clips could be read for only one of the models, so the two cannot be "
            "compared. A model with other features needs the audio files. Put them back."
        )
    test = compare(result.score, baseline.score)
    pairs = zip(result.conditions, baseline.conditions, strict=True)
    tests = [compare(own, other) for (_, own), (_, other) in pairs]
    figures = test.to_json() | ({"conditions": [one.to_json() for one in tests]} if tests else {})
    text = _summary(baseline.score, baseline.figures["search"])
    text += f"\n\n{test.summary('the model', 'the baseline')}"
    return figures, text + _table(baseline.conditions, tests)


def _record(scored: UtteranceScore, entry: StoredUtterance) -> dict[str, Any]:
    fields = "id", "reference", "hypothesis", "errors", "reference_length"
    return {name: getattr(scored, name) for name in fields} | {
        "path": str(entry.audio),
        "speaker": entry.speaker,
    }


def _summary(result: Score, search: dict[str, Any]) -> str:
    return f"{result.summary()}\nSearch      {describe_search(search)}"


def _figures(condition: Condition, result: Score) -> dict[str, Any]:
    return {"condition": condition.kind, "snr": condition.snr, "seed": condition.seed, **result.to_json()}


def _source_table(groups: Sequence[dict[str, Any]]) -> str:
    cells = "{name}", "{utterances:,}", "{characters:,}", "{cer:.2f}%"
    rows = [[cell.format(**group) for cell in cells] for group in groups]
    return f"\n\n{format_table(('Source', 'Clips', 'Characters', 'CER'), rows)}" if rows else ""


def _table(harder: Sequence[tuple[Condition, Score]], tests: Sequence[Comparison] = ()) -> str:
    """With `tests`, the scores are a baseline's, and each is followed by the model's difference from it."""
    header = ["Condition", "CER", "95% interval", *(["The model", "p"] if tests else [])]
    rows = [
        [one.name, f"{found.cer:.2f}%", "{:.2f} to {:.2f}".format(*found.interval)] for one, found in harder
    ]
    for row, test in zip(rows, tests, strict=False):
        row += f"{test.difference:+.2f}", f"{test.p_value:.4f}"
    return f"\n\n{format_table(header, rows)}" if rows else ""
