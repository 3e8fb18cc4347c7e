"""Text to text as a task."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch

from kospeech.console import list_counts
from kospeech.criteria import CRITERIA, Loss
from kospeech.data import Batch, Plan
from kospeech.data.audit import describe_reasons
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.formats.stores import REJECTED, short_hash
from kospeech.models import MODELS, Model
from kospeech.tasks.evaluator import EvaluationOptions
from kospeech.tasks.stored import Prepared, StoredTask
from kospeech.tasks.task import TASKS, Evaluation, TrainedModel, sample_evenly
from kospeech.text.units import Tokenizer, restore_tokenizer, save_tokenizer
from kospeech.translation.evaluation import NO_BLEU, PairEvaluator, has_bleu, score_sentences
from kospeech.translation.prepare import PairPreparation
from kospeech.translation.settings import TranslationSettings
from kospeech.translation.store import PairDataset, PairStore
from kospeech.translation.translator import Translator


@TASKS.register("translation")
class TranslationTask(StoredTask):
    Settings = TranslationSettings
    speed_unit = ("source tokens", 1)
    dev_settings = ("decode.length_penalty", "decode.max_repeats", "decode.max_length_ratio")

    settings: TranslationSettings
    store: PairStore
    dev_set: PairDataset | None = None

    def __init__(
        self, settings: TranslationSettings, source: Tokenizer, target: Tokenizer, corpus: dict[str, Any]
    ) -> None:
        self.settings, self.source, self.target, self.corpus = settings, source, target, corpus
        self.metric, self.higher_is_better = settings.score.metric, settings.score.metric != "cer"
        self.criterion = CRITERIA[settings.criterion.name](settings.criterion, target)

    @classmethod
    def preparation(cls, settings: TranslationSettings) -> PairPreparation:
        return PairPreparation(settings.data, settings.text)

    @classmethod
    def prepare(cls, settings: TranslationSettings, out: Path, guard: OutputGuard) -> Prepared:
        store, ids = cls.preparation(settings).open(out.resolve(), guard), {}
        if "train" in store.sizes:
            source, target = store.training_sides(settings.text, settings.data.threads)
            ids = {"source": len(source.tokenizer), "target": len(target.tokenizer)}
        lines = [f"Pairs: {list_counts(store.sizes)}", f"Ids in the dictionaries: {list_counts(ids)}"]
        lines += describe_reasons("Rejected", store.origin.rejected, out / REJECTED, {})
        figures = {"splits": store.sizes, "rejected": store.origin.rejected, "ids": ids, "out": store.folder}
        return Prepared(figures, lines)

    @classmethod
    def set_up(cls, settings: TranslationSettings, seed: int) -> Self:
        if settings.score.metric == "bleu" and not has_bleu():
            raise KospeechError(f"{NO_BLEU} Or set score.metric=cer.")
        preparation = cls.preparation(settings)
        preparation.warn_if_stale(store := preparation.open())
        source, target = store.training_sides(settings.text, settings.data.threads)
        task = cls(settings, source.tokenizer, target.tokenizer, cls.corpus_record(preparation, store))
        task.store, task.train_set = store, PairDataset(source, target, lambda row: f"train.jsonl:{row + 1}")
        if "dev" in store.sizes:
            texts = [pair.source for pair in store.pairs("dev")]
            task.dev_set = PairDataset.of_sources(task.source, task.target, texts)
        return task

    @classmethod
    def restore(cls, settings: TranslationSettings, state: dict[str, Any]) -> Self:
        source, target = restore_tokenizer(state["source_tokenizer"]), restore_tokenizer(state["tokenizer"])
        return cls(settings, source, target, state["corpus"])

    def state(self) -> dict[str, Any]:
        source, target = (save_tokenizer(self.settings.text.unit, one) for one in (self.source, self.target))
        return {"source_tokenizer": source, "tokenizer": target, "corpus": self.corpus}

    def identity(self) -> dict[str, Any]:
        sections, dictionaries = self.settings.plain(), short_hash(self.source.state(), self.target.state())
        return {
            "data.corpus": f"{self._sizes()} pairs, fingerprint {self.store.fingerprint[:12]}",
            "dictionaries": f"{len(self.source)} and {len(self.target)} ids, fingerprint {dictionaries}",
            **{name: sections[name] for name in ("model", "score")},
        }

    def describe(self) -> str:
        lines = [f"Pairs: {self._sizes()}. Dictionaries: {len(self.source):,} → {len(self.target):,} ids"]
        if rejected := sum(self.store.origin.rejected.values()):
            lines.append(f"Skipped {rejected:,} unusable pairs, listed in {self.store.folder / REJECTED}")
        return "\n".join(lines)

    def _sizes(self) -> str:
        return ", ".join(f"{count:,} {split}" for split, count in self.store.sizes.items())

    def evaluator(self, model: TrainedModel, store: PairStore, options: EvaluationOptions) -> PairEvaluator:
        is_own = not options.corpus_overridden or self.corpus["fingerprint"] in (None, store.fingerprint)
        return PairEvaluator(self.translator(model.network), store, is_own)

    def translator(self, network: Model) -> Translator:
        return Translator(network, self.source, self.target, self.settings)

    def build_model(self) -> Model:
        return MODELS[self.settings.model.name](self.settings.model, len(self.source), len(self.target))

    def reads_like(self, other: Self) -> bool:
        return self.source.state() == other.source.state()

    def check_device(self, device: torch.device) -> None:
        self.settings.decode.precision_on(device)

    def unfit_weights(self, model: Any, state: dict[str, Any]) -> set[str]:
        same = all(state.get(key) == self.state()[key] for key in ("source_tokenizer", "tokenizer"))
        return set() if same else model.vocabulary_weights()

    def loss(self, model: Any, batch: Batch) -> Loss:
        return self.criterion(model, batch)

    def derived_figures(self, figures: Mapping[str, float]) -> dict[str, float]:
        return {"perplexity": math.exp(min(figures["nll_loss"], 50))} if "nll_loss" in figures else {}

    def dev_plan(self) -> Plan:
        return self.dev_set.decoding_plan(self.settings.decode.batch_tokens) if self.dev_set else []

    def predict(self, model: Any, batch: Batch) -> dict[str, str]:
        texts = (best.text for best in self.translator(model).search(batch, beam=1))
        return dict(zip(batch.ids, texts, strict=True))

    def evaluate(self, predictions: dict[str, str]) -> Evaluation:
        references = [pair.target for pair in self.store.pairs("dev")]
        hypotheses = [predictions[str(row)] for row in range(len(references))]
        scores = score_sentences(references, hypotheses, self.settings.score.tokenize)
        metrics = {name: value for name, value in scores.items() if isinstance(value, float)}
        samples = sample_evenly(list(zip(references, hypotheses, strict=True)), 3)
        return Evaluation(metrics, list(samples), True)
