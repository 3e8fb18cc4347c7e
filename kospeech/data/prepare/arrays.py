"""The arrays that each front end and each unit adds to a store, the first time that they are needed."""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from kospeech.audio.features import FrontEnd
from kospeech.console import say, warn
from kospeech.data.prepare.extraction import EarlierStore, Extraction
from kospeech.data.store.base import begin_arrays
from kospeech.data.store.ragged import RaggedArray, checksums, shard_path, write_index
from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.writing import atomic_write, write_text
from kospeech.formats.stores import INDEX, explain_damage, short_hash
from kospeech.text.notation import NotationSettings, normalize
from kospeech.text.units import UNITS, TextSettings, Tokenizer, restore_tokenizer, save_tokenizer

VOCABULARY = "vocabulary.json"
ENOUGH_TEXTS = 300
"""For a check of a whole corpus."""


def features_folder(store_folder: Path, front_end: FrontEnd | None) -> Path:
    return store_folder / f"features-{short_hash(front_end.settings.plain()) if front_end else 'none'}"


def stored_features(store: Store, front_end: FrontEnd) -> RaggedArray | None:
    folder = features_folder(store.folder, front_end)
    return RaggedArray(folder) if (folder / INDEX).is_file() else None


def ensure_features(
    store: Store, front_end: FrontEnd, workers: int, earlier: EarlierStore | None = None
) -> RaggedArray:
    folder = features_folder(store.folder, front_end)

    def write() -> None:
        say(f"Storing {front_end.stores} in {folder}")
        locators = [entry.audio for entry in store.entries()]
        extraction = Extraction(folder, store.fingerprint, locators, store.audio, front_end, earlier)
        extraction.run(workers)
        if problems := extraction.problems:
            first = ": ".join(problems[min(problems)])
            message = f"{len(problems):,} clips of {store.folder} can no longer be read ({first})."
            if 2 * len(problems) > len(store):
                extraction.clean_up()
                raise KospeechError(f"{message} Prepare the corpus again from where it is now.")
            warn(f"{message} They will be skipped.")
        extraction.write_index(np.arange(len(store)))
        extraction.clean_up()

    store.ensure_arrays(folder / INDEX, write)
    return RaggedArray(folder)


def ensure_labels(store: Store, settings: TextSettings) -> tuple[Tokenizer, RaggedArray]:
    """The vocabulary, learnt from the training split alone, and the ids of every row."""
    unit, key = UNITS[settings.unit], store.notation(settings).cache_key_fields()
    if settings.vocabulary:
        _check_coverage(imported := unit.fit([], settings), store, settings.vocabulary)
        key |= {"unit": save_tokenizer(settings.unit, imported)["unit"], "vocabulary": imported.state()}
    folder = store.folder / f"labels-{short_hash(key)}"

    def write() -> None:
        texts = transcripts(store, settings)
        tokenizer = unit.fit([texts[row] for row in store.prepared_rows("train")], settings)
        begin_arrays(folder)
        saved = save_tokenizer(settings.unit, tokenizer)
        write_text(folder / VOCABULARY, json.dumps(saved, ensure_ascii=False))
        write_labels(folder, *tokenizer.encode_all(texts))

    store.ensure_arrays(folder / INDEX, write)
    with explain_damage(folder / VOCABULARY, f"Delete {folder} to have it made again."):
        tokenizer = restore_tokenizer(json.loads((folder / VOCABULARY).read_bytes()))
    _check_ids(labels := RaggedArray(folder), tokenizer, store)
    return tokenizer, labels


def write_labels(folder: Path, ids: np.ndarray, lengths: np.ndarray) -> None:
    with atomic_write(shard_path(folder, 0)) as file:
        file.write((ids := ids.astype(np.int32)).tobytes())
    shards, every_row = np.zeros_like(lengths), np.arange(len(lengths))
    write_index(folder, shards, lengths, checksums(ids, lengths), np.zeros((), np.int32), every_row)


def _check_ids(labels: RaggedArray, tokenizer: Tokenizer, store: Store) -> None:
    """An id outside the vocabulary would crash CTC, and not every row has a checksum."""
    bounds = np.array([(ids.min(), ids.max()) for ids, _ in labels.in_parts() if ids.size])
    some_ids = (tokenizer.encode(entry.text) for entry in store.some_entries(ENOUGH_TEXTS))
    is_zeroed = bounds.size and not bounds.any() and any(map(any, some_ids))
    if is_zeroed or bounds.min(initial=0) < 0 or bounds.max(initial=0) >= len(tokenizer):
        raise KospeechError(labels.describe_damage())


def _check_coverage(tokenizer: Tokenizer, store: Store, name: str) -> None:
    text = "".join(entry.text for entry in store.some_entries(ENOUGH_TEXTS)).replace(" ", "")
    lacking = Counter(character for character in text if not tokenizer.covers(character))
    if 2 * lacking.total() > len(text):
        raise KospeechError(
            f"text.vocabulary: {name} lacks {lacking.total() / len(text):.0%} of the corpus's text, "
            f"such as {' '.join(character for character, _ in lacking.most_common(5))}. Give a vocabulary of "
            "syllables or conjoining jamo that fits this corpus, or leave the setting out to learn one."
        )


def transcripts(store: Store, notation: NotationSettings) -> list[str]:
    """The text of every row under `notation`, which need not be the one that the store was prepared with."""
    notation, prepared = store.notation(notation), store.notation(NotationSettings(**store.origin.notation))
    is_same = all(getattr(notation, name) == value for name, value in prepared)
    return [entry.text if is_same else _renormalized(entry, notation) for entry in store.entries()]


def _renormalized(entry: StoredUtterance, notation: NotationSettings) -> str:
    is_plain = entry.is_plain_under(notation)
    try:
        return normalize(entry.raw_text, notation.for_plain_text() if is_plain else notation)
    except UnusableUtterance:  # The row is in the store, so it keeps the side that could be read.
        return entry.text
