"""What training reads for each clip: its features, its samples, or the output of frozen layers."""

import os

import numpy as np

from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.audio.features.samples import Samples
from kospeech.audio.io.conversion import SAMPLE_RATE
from kospeech.config import flatten
from kospeech.data.batches.rows import JoinedRows, Rows, StoredRows
from kospeech.data.frozen import FrozenOutput
from kospeech.data.prepare.arrays import ensure_features, transcripts
from kospeech.data.store.ragged import RaggedArray
from kospeech.data.store.speech import Store
from kospeech.hardware import pick_device, pick_precision
from kospeech.models import ENCODERS
from kospeech.models.encoders.encoder import PretrainedEncoder
from kospeech.tasks.speech.settings import SpeechSettings
from kospeech.text.units import Tokenizer


def training_source(
    store: Store, chosen: np.ndarray, labels: RaggedArray, settings: SpeechSettings, front_end: FrontEnd
) -> StoredRows:
    """The rows `chosen`. Whatever they need is added to the store first."""
    data = settings.data
    features = ensure_features(store, front_end, data.threads) if data.store_features else None
    if data.store_frozen:
        return StoredRows(store, chosen, *_store_frozen_output(store, settings, front_end), labels)
    if settings.augment.needs_samples:
        front_end = Samples(front_end)
        features = ensure_features(store, front_end, data.threads) if data.store_features else None
    return StoredRows(store, chosen, front_end, features, labels)


def joined_if_asked(
    clips: StoredRows, tokenizer: Tokenizer, settings: SpeechSettings, seed: int
) -> tuple[Rows, np.ndarray]:
    """The rows to train on, and their seconds."""
    if not settings.augment.join.share:
        return clips, clips.store.samples[clips.chosen] / SAMPLE_RATE
    texts = transcripts(clips.store, settings.text)
    joined = JoinedRows(clips, texts, tokenizer, settings.augment.join, settings.window.most, seed)
    return joined, joined.source_lengths / FRAMES_PER_SECOND


def _store_frozen_output(
    store: Store, settings: SpeechSettings, front_end: FrontEnd
) -> tuple[FrozenOutput, RaggedArray]:
    section = settings.model.encoder  # type: ignore[attr-defined]
    encoder = ENCODERS[section.name](section, front_end.size)
    assert isinstance(encoder, PretrainedEncoder)
    encoder.initialize()
    given = dict(flatten(settings.plain()))
    device = pick_device(given.get("train.device", "auto"), int(os.environ.get("LOCAL_RANK", 0)))
    precision = pick_precision(given.get("train.precision", "auto"), device)
    frozen = FrozenOutput(front_end, encoder.eval().to(device), settings.window.most, precision)
    stored = ensure_features(store, frozen, workers=1)  # The encoder has torch's threads.
    encoder.cpu()
    return frozen, stored
