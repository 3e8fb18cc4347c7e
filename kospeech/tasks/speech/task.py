"""Speech recognition as a task."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from kospeech.audio.features import FRAMES_PER_SECOND, build_front_end
from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import list_counts, name_a_few, warn
from kospeech.criteria import CRITERIA, Loss
from kospeech.data import DATASETS, BaseDataset, Batch, Plan
from kospeech.data.audit import Audit, audit, draft_warnings
from kospeech.data.batches.rows import StoredRows
from kospeech.data.batches.subsets import training_rows, weighted
from kospeech.data.frozen import FrozenOutput, frozen_digest
from kospeech.data.prepare.arrays import ensure_labels, stored_features, transcripts
from kospeech.data.prepare.speech import SpeechPreparation
from kospeech.data.store.ragged import RaggedArray
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.formats.stores import REJECTED, short_hash
from kospeech.hardware import DTYPES
from kospeech.inference import CardBackend, ModelCard, SavedModel, SpeechModel, open_backend
from kospeech.models import MODELS, CtcHead, Model
from kospeech.scoring import DEFAULT_RULE, Rule, score
from kospeech.tasks.evaluator import EvaluationOptions
from kospeech.tasks.speech.conditions import conditions_for
from kospeech.tasks.speech.evaluation import SpeechEvaluator
from kospeech.tasks.speech.hearing import hear_features
from kospeech.tasks.speech.misfits import NAMED, too_fast_for_ctc, too_long_for_decoder
from kospeech.tasks.speech.settings import SpeechSettings
from kospeech.tasks.speech.sources import joined_if_asked, training_source
from kospeech.tasks.stored import Prepared, StoredTask
from kospeech.tasks.task import TASKS, Evaluation, sample_evenly
from kospeech.tensors import model_input
from kospeech.text.units import restore_tokenizer, save_tokenizer

SOURCE_CHECK_SECONDS = 10.0
"""How long the start of a run waits for the check of a prepared folder's source."""


@TASKS.register("speech")
class SpeechTask(StoredTask):
    Settings = SpeechSettings
    metric = "cer"
    speed_unit = ("s of audio", FRAMES_PER_SECOND)
    dev_settings = (
        *("decode.ctc_weight", "decode.max_repeats", "decode.max_tokens_per_second", "decode.max_no_speech"),
        *("decode.search", "decode.head_weights", "decode.precision", "decode.chunk_seconds"),
        *("criterion.name", "criterion.ctc_weight", "criterion.head_weights"),  # They decide the heads.
    )

    settings: SpeechSettings
    store: Store
    train_set: BaseDataset
    dev_set: BaseDataset | None
    _training_rows: StoredRows
    _labels: RaggedArray
    _frozen: FrozenOutput | None = None
    _trained_on: np.ndarray | None = None

    def __init__(self, settings: SpeechSettings, card: ModelCard, corpus: dict[str, Any]) -> None:
        self.settings, self.card, self.corpus = settings, card, corpus
        self.tokenizer, self.front_end = card.tokenizer, card.front_end
        self.criterion = CRITERIA[settings.criterion.name](settings.criterion, card.tokenizer)

    @classmethod
    def preparation(cls, settings: SpeechSettings) -> SpeechPreparation:
        return SpeechPreparation(
            settings.data, settings.audio, settings.text, build_front_end(settings.features)
        )

    @classmethod
    def prepare(cls, settings: SpeechSettings, out: Path, guard: OutputGuard) -> Prepared:
        store = cls.preparation(settings).open(out.resolve(), guard)
        found = audit(store, ensure_labels(store, settings.text)[0] if "train" in store.splits else None)
        figures = asdict(found) | {"out": store.folder}
        return Prepared(
            figures,
            list(found.describe(out)),
            list(draft_warnings(store, [name for name in store.splits if name != "train"])),
        )

    @classmethod
    def set_up(cls, settings: SpeechSettings, seed: int) -> Self:
        front_end, data = build_front_end(settings.features), settings.data
        preparation = cls.preparation(settings)
        store = preparation.open()
        if not data.resumed_store:
            preparation.warn_if_stale(store, SOURCE_CHECK_SECONDS)
        for warning in draft_warnings(store, [name for name in store.splits if name != "train"]):
            warn(warning)
        chosen = _within_window(store, training_rows(store, data.max_hours), settings)
        tokenizer, labels = ensure_labels(store, settings.text)
        clips = training_source(store, weighted(store, chosen, data.weights), labels, settings, front_end)
        rows, seconds = joined_if_asked(clips, tokenizer, settings, seed)
        notation = store.notation(settings.text).side
        corpus = {
            "store": str(store.folder),
            "sources": preparation.names,
            "fingerprint": store.fingerprint,
            "test_ids_hash": store.test_ids_hash(),
        }
        learnt = {
            "tokenizer": save_tokenizer(settings.text.unit, tokenizer),
            "trained_heads": settings.trained_heads,
            "longest_seconds": float(np.percentile(seconds, 99.9)),
            "notation": "pronunciation" if store.origin.pronunciation_only else notation,
        }
        task = cls(settings, ModelCard.read(settings, learnt), corpus)
        dataset = DATASETS[settings.dataset.name]
        task.train_set = dataset.from_rows(rows, settings.dataset, tokenizer.pad, settings.augment, seed)
        task.train_set.max_frames = settings.window.most
        task.store, task._training_rows, task._labels = store, clips, labels
        task._frozen = rows.front_end if isinstance(rows.front_end, FrozenOutput) else None
        task._trained_on = np.sort(store.digests(chosen))
        task.dev_set = task.evaluation_set(store, store.rows("dev")) if "dev" in store.splits else None
        task.max_unreadable = data.max_rejected * (len(rows) + len(task._dev_entries))
        task.card = task.card.with_scorers({}, task.training_texts)
        return task

    @classmethod
    def restore(cls, settings: SpeechSettings, state: dict[str, Any]) -> Self:
        task = cls(settings, ModelCard.read(settings, state), state["corpus"])
        task.card = task.card.with_scorers(state, task.training_texts)
        task.inherit(state)
        return task

    def state(self) -> dict[str, Any]:
        trained_on = None if self._trained_on is None else torch.from_numpy(self._trained_on)
        return self.card.state() | {"corpus": self.corpus, "trained_on": trained_on}

    def inherit(self, state: dict[str, Any]) -> None:
        if (earlier := state["trained_on"]) is not None:
            self._trained_on = np.union1d(
                earlier.numpy(), earlier[:0] if self._trained_on is None else self._trained_on
            )

    def was_trained_on(self, store: Store, chosen: np.ndarray) -> np.ndarray:
        """Which rows of any store have the very sound of a clip that the model has learnt from."""
        known, own = self._trained_on, Path(self.corpus["store"] or store.folder)
        if known is None and Store.is_at(own):  # A checkpoint without that record may still have its store.
            with suppress(KospeechError):
                if (first := Store(own)).fingerprint == self.corpus["fingerprint"]:
                    known = first.digests(training_rows(first, self.settings.data.max_hours))
        return np.isin(store.digests(chosen), [] if known is None else known)

    def identity(self) -> dict[str, Any]:
        sections, text = self.settings.plain(), self.settings.text.without_auto().plain()
        sizes = ", ".join(f"{len(self.store.prepared_rows(split))} {split}" for split in self.store.splits)
        return {
            "data.corpus": f"{sizes} utterances, fingerprint {self.store.fingerprint[:12]}",
            "training utterances": len(self._training_rows),
            "dev utterances": len(self._dev_entries),
            "augment.join": self.settings.augment.join.plain()
            if self.settings.augment.join.share
            else {"share": 0.0},
            **(
                {"data.weights": str(sorted(weights.items()))}
                if (weights := self.settings.data.weights)
                else {}
            ),
            "text": {key: value for key, value in text.items() if key != "vocabulary"},
            "vocabulary": f"{len(self.tokenizer)} ids, fingerprint {short_hash(self.tokenizer.state())}",
            **{name: sections[name] for name in ("features", "dataset", "model")},
        }

    def describe(self) -> str:
        store = self.store
        splits = (
            f"{name} {len(store.rows(name)):,} clips, {store.hours(name):.2f} h" for name in store.splits
        )
        notes = self._audit.findings(store.folder) if self._audit else store.origin.notes
        lines = [f"Corpus: {'; '.join(splits)}", *notes]
        if self.settings.data.weights:
            counts = np.bincount(store.source_numbers(self._training_rows.chosen)).tolist()
            by_name = dict(zip(store.origin.source_names, counts, strict=False))
            lines.append(f"With data.weights, an epoch has these clips: {list_counts(by_name)}")
        elif len(self._training_rows) < len(store.rows("train")):
            lines.append(f"Training on {len(self._training_rows):,} of those clips")
        if len(self.train_set.rows) < len(self._training_rows):
            lines.append(f"augment.join makes {len(self.train_set.rows):,} longer clips of them")
        if rejected := sum(store.origin.rejected.values()):
            lines.append(f"Skipped {rejected:,} unusable utterances, listed in {store.folder / REJECTED}")
        return "\n".join(lines)

    @cached_property
    def _audit(self) -> Audit | None:
        """That of a raw source at the start of a run. `prepare` has shown that of a prepared folder."""
        if self.settings.data.resumed_store or self.corpus["store"] in self.corpus["sources"]:
            return None
        return audit(self.store, self.tokenizer)

    def training_texts(self) -> list[str]:
        if self.corpus["store"] is None:
            raise KospeechError("This model has no transcripts. Give `kospeech train_lm` a text file.")
        if self.store.fingerprint != self.corpus["fingerprint"]:
            raise KospeechError(
                f"The transcripts that this model was trained on are no longer in {self.corpus['store']}. "
                "Make a language model from a text file with `kospeech train_lm`."
            )
        texts = transcripts(self.store, self.settings.text)
        return [texts[row] for row in self.store.rows("train")]

    def build_model(self) -> Model:
        return self.card.build_network()

    def initialize(self, model: Any) -> None:
        model.initialize()

    def as_published(self) -> Self | None:
        if (model := MODELS[self.settings.model.name].as_published(self.settings.model)) is None:
            return None
        card = self.card.changed(model=model, longest_seconds=self.card.window.most / FRAMES_PER_SECOND)
        return type(self)(self.settings.model_copy(update={"model": model}), card, self.corpus)

    def reads_like(self, other: Self) -> bool:
        return self.settings.features == other.settings.features

    def misfits(self, model: Any) -> Iterator[str]:
        if self._audit:
            yield from self._audit.leak_warnings()
        if any(isinstance(head, CtcHead) for head in self._quick_model(model).heads.values()):
            yield from too_fast_for_ctc(model, self.front_end.size, self._training_rows, self._labels)
        yield from too_long_for_decoder(self.train_set.rows, model.max_tokens - len(self.tokenizer.prompt))

    def check_device(self, device: torch.device) -> None:
        self.settings.decode.precision_on(device)

    def check_model(self, model: Any) -> None:
        if self._frozen and frozen_digest(model.encoder) != self._frozen.settings.weights:
            raise KospeechError(
                "The frozen layers of this run are not those of model.encoder.pretrained, whose output is "
                "what data.store_frozen keeps. Set data.store_frozen=false."
            )

    def save_memory(self, model: Any, device: torch.device, precision: str) -> None:
        if self.settings.decode.precision_on(device) == precision != "fp32":
            for layer in model.unsaved_layers():
                layer.to(DTYPES[precision])

    def saved_weights(self, model: Any) -> dict[str, torch.Tensor]:
        return model.saved_weights()

    def training_hours(self) -> float:
        return float(self.store.samples[self._training_rows.chosen].sum() / SAMPLE_RATE / 3600)

    def unfit_weights(self, model: Any, state: dict[str, Any]) -> set[str]:
        same_vocabulary = restore_tokenizer(state["tokenizer"]).tokens == self.tokenizer.tokens
        return set() if same_vocabulary else model.vocabulary_weights()

    def loss(self, model: Any, batch: Batch) -> Loss:
        if self._frozen is None:
            return self.criterion(model, model_input(batch, self.front_end))
        with model.encoder.past_frozen():
            return self.criterion(model, model_input(batch, self._frozen))

    def evaluation_set(self, store: Store, chosen: np.ndarray) -> BaseDataset:
        """Rows of any store, with no labels and no augmentation."""
        features = stored_features(store, self.front_end) if self.settings.data.store_features else None
        rows = StoredRows(store, chosen, self.front_end, features, None)
        dataset = self.settings.dataset
        return DATASETS[dataset.name].from_rows(rows, dataset, self.tokenizer.pad, None, 0)

    def load_model(self, saved: SavedModel) -> CardBackend:
        return open_backend(self.card, saved)

    def evaluator(self, model: CardBackend, store: Store, options: EvaluationOptions) -> SpeechEvaluator:
        rule, conditions = self.rule_for(store, options.rule), list(conditions_for(options, store))
        return SpeechEvaluator(self, model, store, rule, store.notation(self.settings.text), conditions)

    def dev_plan(self) -> Plan:
        return (
            self.card.decoding_plan(self.dev_set.lengths(0).source, self.card.window.least)
            if self.dev_set
            else []
        )

    def predict(self, model: Any, batch: Batch) -> dict[str, str]:
        dev = self.dev_set and self.dev_set.rows
        assert isinstance(dev, StoredRows)
        return hear_features(self._quick_model(model), batch, dev.store, dev.chosen)

    def evaluate(self, predictions: dict[str, str]) -> Evaluation:
        notation = self.store.notation(self.settings.text)
        rule = replace(DEFAULT_RULE, notation=notation.side)
        entries = [entry for entry in self._dev_entries if entry.id in predictions]
        plain = {entry.id for entry in entries if entry.is_plain_under(notation)}
        result = score({one.id: one.raw_text for one in entries}, predictions, rule, notation.order, plain)
        samples = [
            (utterance.reference, utterance.hypothesis) for utterance in sample_evenly(result.utterances)
        ]
        return Evaluation({"cer": result.cer, "wer": result.wer}, samples)

    def rule_for(self, store: Store, rule: Rule) -> Rule:
        """`rule`, reading no marks where the references are ordinary writing."""
        return rule.for_plain_text() if store.notation(self.settings.text).notation == "plain" else rule

    @cached_property
    def _dev_entries(self) -> list[StoredUtterance]:
        rows = self.store.rows("dev").tolist() if self.dev_set else []
        return list(map(self.store.entry, rows))

    def pictures(self, model: Any, batch: Batch) -> dict[str, bytes]:
        picture = self._quick_model(model).attention_picture(batch)
        return {"attention": picture} if picture else {}

    def _quick_model(self, network: Model) -> SpeechModel:
        return SpeechModel(self.card.with_bare_search(), network)


def _within_window(store: Store, rows: np.ndarray, settings: SpeechSettings) -> np.ndarray:
    too_long = settings.too_long(store.samples[rows])
    if ids := [store.id(row) for row in rows[too_long].tolist()]:
        window = f"the model's window of {settings.window.most / FRAMES_PER_SECOND:g} s"
        remedy = "`kospeech align FOLDER --out clips.jsonl` can cut them"
        if too_long.all():
            raise KospeechError(f"Every training clip is longer than {window}. {remedy}.")
        warn(
            f"Leaving out {len(ids):,} training clips that are longer than {window}: "
            f"{name_a_few(ids, NAMED)}. {remedy}."
        )
    return rows[~too_long]
