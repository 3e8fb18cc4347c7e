"""Speech recognition as a task."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch

from kospeech.audio.features import FRAMES_PER_SECOND, build_front_end
from kospeech.console import warn
from kospeech.criteria import CRITERIA, Loss
from kospeech.data import DATASETS, BaseDataset, Batch, Plan
from kospeech.data.audit import audit, draft_warnings
from kospeech.data.batches.rows import StoredRows
from kospeech.data.batches.subsets import training_rows
from kospeech.data.prepare.arrays import ensure_labels, stored_features, transcripts
from kospeech.data.prepare.speech import SpeechPreparation
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.hardware import DTYPES
from kospeech.inference import CardBackend, ModelCard, SavedModel, SpeechModel, open_backend
from kospeech.inference.backends.backend import RUNTIMES
from kospeech.models import MODELS, CtcHead, Model
from kospeech.scoring import DEFAULT_RULE, Score, score
from kospeech.scoring.comparison import compare, times_needed
from kospeech.tasks.evaluator import EvaluationOptions
from kospeech.tasks.speech.conditions import conditions_for
from kospeech.tasks.speech.evaluation import SpeechEvaluator
from kospeech.tasks.speech.frozen import FrozenOutput
from kospeech.tasks.speech.hearing import hear_features
from kospeech.tasks.speech.misfits import too_fast_for_ctc, too_long_for_decoder
from kospeech.tasks.speech.settings import SpeechSettings
from kospeech.tasks.speech.training_data import TrainingData
from kospeech.tasks.stored import Prepared, StoredTask
from kospeech.tasks.task import TASKS, Evaluation, Gain, sample_evenly
from kospeech.tensors import model_input
from kospeech.text.units import restore_tokenizer, save_tokenizer

SOURCE_CHECK_SECONDS = 10.0
"""How long the start of a run waits for the check of a prepared folder's source."""
CACHED_PAD_FRAMES = 400
"""A clip and its cached pad take the memory of at least so many."""

_DIGIT, _ENOUGH_FOR_A_DIGIT = re.compile(r"[0-9]"), 100
_NUMBERS_IN_HANGUL = (
    "The labels spell numbers out, so the model will learn to write 삼십 where it now writes 30."
)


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
    _data: TrainingData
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
        return Prepared(figures, list(found.describe(out)), _draft_warnings(store))

    @classmethod
    def set_up(cls, settings: SpeechSettings, seed: int) -> Self:
        preparation, resumes = cls.preparation(settings), bool(settings.data.resumed_store)
        store = preparation.open()
        if not resumes:
            preparation.warn_if_stale(store, SOURCE_CHECK_SECONDS)
        for warning in _draft_warnings(store):
            warn(warning)
        was_prepared = str(store.folder) in preparation.names
        data = TrainingData(store, settings, seed, is_audited=resumes or was_prepared)
        notation = store.notation(settings.text).side
        learnt = {
            "tokenizer": save_tokenizer(settings.text.unit, data.tokenizer),
            "trained_heads": settings.trained_heads,
            "longest_seconds": float(np.percentile(data.seconds(), 99.9)),
            "notation": "pronunciation" if store.origin.pronunciation_only else notation,
        }
        corpus = cls.corpus_record(preparation, store) | {"test_ids_hash": store.test_ids_hash()}
        task = cls(settings, ModelCard.read(settings, learnt), corpus)
        task._train_on(data, seed)
        task.card = task.card.with_scorers({}, task.training_texts)
        return task

    def _train_on(self, data: TrainingData, seed: int) -> None:
        settings, store, rows = self.settings, data.store, data.rows
        dataset = DATASETS[settings.dataset.name]
        self.train_set = dataset.from_rows(rows, settings.dataset, self.tokenizer.pad, settings.augment, seed)
        self.train_set.max_frames = settings.window.most
        self.store, self._data, self._trained_on = store, data, np.sort(store.digests(data.chosen))
        self._frozen = rows.front_end if isinstance(rows.front_end, FrozenOutput) else None
        self.dev_set = self.evaluation_set(store, store.rows("dev")) if "dev" in store.splits else None
        self.max_unreadable = settings.data.max_rejected * (len(rows) + len(self._dev_entries))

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
        sections = self.settings.plain()
        return self._data.identity() | {name: sections[name] for name in ("features", "dataset", "model")}

    def describe(self) -> str:
        if self.as_published() and self._spells_numbers_out():
            return f"{self._data.describe()}\n{_NUMBERS_IN_HANGUL}"
        return self._data.describe()

    def _spells_numbers_out(self) -> bool:
        texts = self.training_texts()
        has_no_digits = len(texts) >= _ENOUGH_FOR_A_DIGIT and not any(map(_DIGIT.search, texts))
        return has_no_digits or self.card.notation == "pronunciation"

    def training_hours(self) -> float:
        return self._data.hours()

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
        model = self.card.build_network()
        if self.card.runtime == "cached_pad":
            model.cache_pad(self.tokenizer)
        return model

    def as_published(self) -> Self | None:
        if (model := MODELS[self.settings.model.name].as_published(self.settings.model)) is None:
            return None
        card = self.card.changed(model=model, longest_seconds=self.card.window.most / FRAMES_PER_SECOND)
        return type(self)(self.settings.model_copy(update={"model": model}), card, self.corpus)

    def reads_like(self, other: Self) -> bool:
        return self.settings.features == other.settings.features

    def misfits(self, model: Any) -> Iterator[str]:
        if self._data.audit:
            yield from self._data.audit.leak_warnings()
        if any(isinstance(head, CtcHead) for head in self._quick_model(model).heads.values()):
            yield from too_fast_for_ctc(model, self.front_end.size, self._data.clips, self._data.labels)
        yield from too_long_for_decoder(self.train_set.rows, model.max_tokens - len(self.tokenizer.prompt))

    def check_device(self, device: torch.device) -> None:
        self.settings.decode.precision_on(device)

    def check_model(self, model: Any) -> None:
        if self._frozen:
            self._frozen.check(model.encoder)

    def save_memory(self, model: Any, device: torch.device, precision: str) -> None:
        if self.settings.decode.precision_on(device) == precision != "fp32":
            for layer in model.unsaved_layers():
                layer.to(DTYPES[precision])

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
        notation = store.notation(self.settings.text)
        rule = options.rule.for_plain_text() if notation.notation == "plain" else options.rule
        return SpeechEvaluator(self, model, store, rule, notation, list(conditions_for(options, store)))

    def dev_plan(self) -> Plan:
        if not self.dev_set:
            return []
        least = self.card.window.least
        least = min(least, CACHED_PAD_FRAMES) if self.card.runtime == "cached_pad" else least
        return self.card.decoding_plan(self.dev_set.lengths(0).source, least)

    def predict(self, model: Any, batch: Batch) -> dict[str, str]:
        dev = self.dev_set and self.dev_set.rows
        assert isinstance(dev, StoredRows)
        return hear_features(self._quick_model(model), batch, dev.store, dev.chosen)

    def evaluate(self, predictions: dict[str, str]) -> Evaluation:
        result = self._dev_score(predictions)
        samples = [
            (utterance.reference, utterance.hypothesis) for utterance in sample_evenly(result.utterances)
        ]
        return Evaluation({"cer": result.cer, "wer": result.wer}, samples)

    def gain(self, best: dict[str, str], start: dict[str, str]) -> Gain:
        scores = [self._dev_score({name: one[name] for name in best.keys() & start}) for one in (best, start)]
        comparison, minutes = compare(*scores), 60 * self.store.hours("dev")
        return Gain(comparison.difference, comparison.interval, minutes, minutes * times_needed(*scores))

    def _dev_score(self, predictions: dict[str, str]) -> Score:
        notation = self.store.notation(self.settings.text)
        rule = replace(DEFAULT_RULE, notation=notation.side)
        entries = [entry for entry in self._dev_entries if entry.id in predictions]
        plain = {entry.id for entry in entries if entry.is_plain_under(notation)}
        references, speakers = (
            {one.id: one.raw_text for one in entries},
            {one.id: one.speaker for one in entries},
        )
        return score(references, predictions, rule, notation.order, plain, speakers)

    @cached_property
    def _dev_entries(self) -> list[StoredUtterance]:
        rows = self.store.rows("dev").tolist() if self.dev_set else []
        return list(map(self.store.entry, rows))

    def pictures(self, model: Any, batch: Batch) -> dict[str, bytes]:
        picture = self._quick_model(model).attention_picture(batch)
        return {"attention": picture} if picture else {}

    def _quick_model(self, network: Model) -> SpeechModel:
        return cast(type[SpeechModel], RUNTIMES[self.card.runtime])(self.card.with_bare_search(), network)


def _draft_warnings(store: Store) -> list[str]:
    return list(draft_warnings(store, [name for name in store.splits if name != "train"]))
