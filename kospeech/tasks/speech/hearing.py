"""The text of a corpus's clips, as `transcribe` would give it."""

import numpy as np

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import warn
from kospeech.data.store.speech import Store
from kospeech.errors import UnusableUtterance
from kospeech.inference import CardBackend, Recognizer, SpeechModel
from kospeech.tensors import Batch


def hear_clips(backend: CardBackend, clips: dict[str, np.ndarray]) -> dict[str, str]:
    """By id. A clip that is longer than the model's window is cut at its pauses."""
    fitting = {name: clip for name, clip in clips.items() if not backend.card.too_long(len(clip))}
    texts = dict(zip(fitting, (one.text for one in backend.decode_untimed([*fitting.values()])), strict=True))
    return {
        name: texts[name] if name in texts else Recognizer(backend).transcribe(clip, SAMPLE_RATE)
        for name, clip in clips.items()
    }


def hear_features(backend: SpeechModel, batch: Batch, store: Store, rows: np.ndarray) -> dict[str, str]:
    """By id, for a batch from among these `rows`. Only the clips that have to be cut need their audio."""
    segments = dict(zip(batch.ids, backend.decode_features(batch), strict=True))
    too_long = set(map(store.id, rows[backend.card.too_long(store.samples[rows])].tolist()))
    to_cut = {name for name, one in segments.items() if name in too_long or backend.doubts(one)}
    clips = {}
    for row in rows.tolist() if to_cut else ():
        if (name := store.id(row)) in to_cut:
            try:
                clips[name] = store.read_audio(row)
            except UnusableUtterance as problem:
                warn(f"The end of {name} may count as missed, because it needs its audio: {problem}")
    return {name: one.text for name, one in segments.items()} | hear_clips(backend, clips)
