"""The arrays that each front end and each unit adds to a store, the first time that they are needed."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from kospeech.audio.features import FrontEnd
from kospeech.console import say, warn
from kospeech.data.prepare.extraction import Extraction
from kospeech.data.prepare.reuse import EarlierStore
from kospeech.data.store.base import short_hash
from kospeech.data.store.folder import begin_arrays, explain_damage, waiting_lock
from kospeech.data.store.ragged import RaggedArray, checksums, shard_path
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write, write_text
from kospeech.text.notation import NotationSettings, normalize
from kospeech.text.units import UNITS, TextSettings, Tokenizer, restore_tokenizer, save_tokenizer

VOCABULARY = "vocabulary.json"


def features_folder(store_folder: Path, front_end: FrontEnd) -> Path:
    return store_folder / f"features-{short_hash(front_end.settings.plain())}"


def stored_features(store: Store, front_end: FrontEnd) -> RaggedArray | None:
    folder = features_folder(store.folder, front_end)
    return RaggedArray(folder) if RaggedArray.is_whole(folder) else None


def ensure_features(
    store: Store, front_end: FrontEnd, workers: int, earlier: EarlierStore | None = None
) -> RaggedArray:
    folder = features_folder(store.folder, front_end)
    if not RaggedArray.is_whole(folder):
        with waiting_lock(store.folder):
            if not RaggedArray.is_whole(folder):
                _add_features(store, front_end, folder, workers, earlier)
    return RaggedArray(folder)


def _add_features(
    store: Store, front_end: FrontEnd, folder: Path, workers: int, earlier: EarlierStore | None
) -> None:
    say(f"Storing {front_end.stores} in {folder}")
    entries = list(store.entries())
    extraction = Extraction(
        folder, store.fingerprint, [entry.audio for entry in entries], store.audio, front_end, earlier
    )
    clips = extraction.run(workers)
    if problems := [f"{clip.reason}: {clip.detail}" for clip in clips if clip.reason]:
        message = f"{len(problems):,} clips of {store.folder} can no longer be read ({problems[0]})."
        if 2 * len(problems) > len(clips):
            extraction.clean_up()
            raise KospeechError(f"{message} Prepare the corpus again from where it is now.")
        warn(f"{message} They will be skipped.")
    extraction.write_index(clips, np.arange(len(clips)))
    extraction.clean_up()


def ensure_labels(store: Store, settings: TextSettings) -> tuple[Tokenizer, RaggedArray]:
    """The vocabulary, learnt from the training split alone, and the ids of every row."""
    unit, key = UNITS[settings.unit], store.notation(settings).cache_key_fields()
    if settings.vocabulary:
        imported = unit.fit([], settings)
        _check_coverage(imported, store, settings.vocabulary)
        key |= {"unit": save_tokenizer(settings.unit, imported)["unit"], "vocabulary": imported.state()}
    folder = store.folder / f"labels-{short_hash(key)}"
    if not RaggedArray.is_whole(folder):
        with waiting_lock(store.folder):
            if not RaggedArray.is_whole(folder):
                texts = transcripts(store, settings)
                tokenizer = unit.fit([texts[row] for row in store.prepared_rows("train")], settings)
                saved = save_tokenizer(settings.unit, tokenizer)
                begin_arrays(folder)
                write_text(folder / VOCABULARY, json.dumps(saved, ensure_ascii=False))
                write_labels(folder, *tokenizer.encode_all(texts))
    with explain_damage(folder / VOCABULARY, f"Delete {folder} to have it made again."):
        tokenizer = restore_tokenizer(json.loads((folder / VOCABULARY).read_bytes()))
    labels = RaggedArray(folder)
    _check_ids(labels, tokenizer, store)
    return tokenizer, labels


def _check_ids(labels: RaggedArray, tokenizer: Tokenizer, store: Store) -> None:
    """An id outside the vocabulary would crash CTC."""
    bounds = np.array([(ids.min(), ids.max()) for ids, _ in labels.in_parts() if ids.size])
    is_zeroed = (
        bounds.size and not bounds.any() and any(any(tokenizer.encode(text)) for text in _some_texts(store))
    )
    if is_zeroed or bounds.min(initial=0) < 0 or bounds.max(initial=0) >= len(tokenizer):
        raise KospeechError(labels.describe_damage(0))


def _check_coverage(tokenizer: Tokenizer, store: Store, name: str) -> None:
    counts = Counter("".join(_some_texts(store)).replace(" ", ""))
    lacking = Counter(
        {character: count for character, count in counts.items() if not tokenizer.covers(character)}
    )
    if 2 * lacking.total() > counts.total():
        raise KospeechError(
            f"text.vocabulary: {name} lacks {lacking.total() / counts.total():.0%} of the corpus's text, "
            f"such as {' '.join(character for character, _ in lacking.most_common(5))}. Give a vocabulary of "
            "syllables or conjoining jamo that fits this corpus, or leave the setting out to learn one."
        )


def _some_texts(store: Store) -> list[str]:
    return [store.entry(row).text for row in range(0, len(store), max(1, len(store) // 200))]


def transcripts(store: Store, notation: NotationSettings) -> list[str]:
    """The text of every row under `notation`, which need not be the one that the store was prepared with."""
    notation, prepared = store.notation(notation), store.notation(NotationSettings(**store.origin.notation))
    if all(getattr(notation, name) == value for name, value in prepared):
        return [entry.text for entry in store.entries()]
    return [_renormalized(entry, notation) for entry in store.entries()]


def _renormalized(entry: StoredUtterance, notation: NotationSettings) -> str:
    try:
        return normalize(
            entry.raw_text, notation.for_plain_text() if entry.is_plain_under(notation) else notation
        )
    except UnusableUtterance:  # The row is in the store, so it keeps the side that could be read.
        return entry.text


def write_labels(folder: Path, ids: np.ndarray, lengths: np.ndarray) -> None:
    with atomic_write(shard_path(folder, 0)) as file:
        file.write((ids := ids.astype(np.int32)).tobytes())
    shards, every_row = np.zeros_like(lengths), np.arange(len(lengths))
    RaggedArray.finish(folder, shards, lengths, np.zeros((), np.int32), every_row, checksums(ids, lengths))
