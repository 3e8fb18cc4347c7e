"""A store as one run trains on it: which clips, what is read for each, and what the user is told of that."""

from functools import cached_property
from typing import Any

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND, build_front_end
from kospeech.audio.features.samples import Samples
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.console import list_counts, name_a_few, warn
from kospeech.data.audit import Audit, audit
from kospeech.data.batches.rows import JoinedRows, Rows, StoredRows
from kospeech.data.batches.subsets import training_rows, weighted
from kospeech.data.prepare.arrays import ensure_features, ensure_labels, transcripts
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError
from kospeech.formats.stores import REJECTED, short_hash
from kospeech.tasks.speech.frozen import store_frozen_output
from kospeech.tasks.speech.misfits import NAMED
from kospeech.tasks.speech.settings import SpeechSettings


class TrainingData:
    """Whatever the run needs is added to the store first."""

    clips: StoredRows
    """Those of an epoch, in which `data.weights` may repeat some."""
    rows: Rows
    """The same clips, with any joined as `augment.join` asks."""

    def __init__(self, store: Store, settings: SpeechSettings, seed: int, is_audited: bool) -> None:
        self.store, self.settings, self._is_audited = store, settings, is_audited
        self.chosen = _within_window(store, training_rows(store, settings.data.max_hours), settings)
        self.tokenizer, self.labels = ensure_labels(store, settings.text)
        self.rows = self.clips = self._stored_rows(weighted(store, self.chosen, settings.data.weights))
        if (join := settings.augment.join).share:
            texts = transcripts(store, settings.text)
            self.rows = JoinedRows(self.clips, texts, self.tokenizer, join, settings.window.most, seed)

    def _stored_rows(self, chosen: np.ndarray) -> StoredRows:
        """They give each clip's features, its samples, or the output of frozen layers."""
        store, data, front_end = self.store, self.settings.data, build_front_end(self.settings.features)
        features = ensure_features(store, front_end, data.threads) if data.store_features else None
        if data.store_frozen:
            front_end, features = store_frozen_output(store, self.settings, front_end)
        elif self.settings.augment.needs_samples:
            front_end = Samples(front_end)
            features = ensure_features(store, front_end, data.threads) if data.store_features else None
        return StoredRows(store, chosen, front_end, features, self.labels)

    def seconds(self) -> np.ndarray:
        """Of each of the `rows`."""
        if self.rows is self.clips:
            return self.store.samples[self.clips.chosen] / SAMPLE_RATE
        return self.rows.source_lengths / FRAMES_PER_SECOND

    def hours(self) -> float:
        return float(self.store.samples[self.clips.chosen].sum() / SAMPLE_RATE / 3600)

    @cached_property
    def audit(self) -> Audit | None:
        """None if the user has seen it already."""
        return None if self._is_audited else audit(self.store, self.tokenizer)

    def identity(self) -> dict[str, Any]:
        store, settings, join = self.store, self.settings, self.settings.augment.join
        sizes = ", ".join(f"{len(store.prepared_rows(split))} {split}" for split in store.splits)
        text = settings.text.without_auto().plain()
        identity = {
            "data.corpus": f"{sizes} utterances, fingerprint {store.fingerprint[:12]}",
            "training utterances": len(self.clips),
            "dev utterances": len(store.rows("dev")) if "dev" in store.splits else 0,
            "augment.join": join.plain() if join.share else {"share": 0.0},
            "text": {key: value for key, value in text.items() if key != "vocabulary"},
            "vocabulary": f"{len(self.tokenizer)} ids, fingerprint {short_hash(self.tokenizer.state())}",
        }
        if weights := settings.data.weights:
            identity["data.weights"] = str(sorted(weights.items()))
        return identity

    def describe(self) -> str:
        store = self.store
        splits = (
            f"{name} {len(store.rows(name)):,} clips, {store.hours(name):.2f} h" for name in store.splits
        )
        notes = self.audit.findings(store.folder) if self.audit else store.origin.notes
        lines = [f"Corpus: {'; '.join(splits)}", *notes]
        if self.settings.data.weights:
            counts = np.bincount(store.source_numbers(self.clips.chosen)).tolist()
            by_name = dict(zip(store.origin.source_names, counts, strict=False))
            lines.append(f"With data.weights, an epoch has these clips: {list_counts(by_name)}")
        elif len(self.clips) < len(store.rows("train")):
            lines.append(f"Training on {len(self.clips):,} of those clips")
        if len(self.rows) < len(self.clips):
            lines.append(f"augment.join makes {len(self.rows):,} longer clips of them")
        if rejected := sum(store.origin.rejected.values()):
            lines.append(f"Skipped {rejected:,} unusable utterances, listed in {store.folder / REJECTED}")
        return "\n".join(lines)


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
