"""Prepared pairs on disk: the text of each split, to which each choice of units adds the training ids."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from kospeech.corpora import READER_REVISION
from kospeech.data.store.base import REJECTED, WHOLE_CORPUS, BaseStore, read_header, short_hash
from kospeech.data.store.folder import StoreFolder, begin_arrays, explain_damage, waiting_lock
from kospeech.data.store.ragged import read_arrays, write_arrays
from kospeech.errors import KospeechError, suggest
from kospeech.files.writing import atomic_write, json_line, write_text
from kospeech.text.units import UNITS, Tokenizer, restore_tokenizer, save_tokenizer
from kospeech.translation.records import PairCorpus, SentencePair
from kospeech.translation.settings import PairTextSettings

FORMAT = "kospeech-pairs"
VERSION = 1
HEADER = "pairs.json"
LINES_PER_JOB = 100_000
"""Fewer would not repay the start of a process."""


class EncodedTexts(NamedTuple):
    """The sources, or the targets, of some pairs."""

    tokenizer: Tokenizer
    ids: np.ndarray
    lengths: np.ndarray


class PairStore(BaseStore):
    def __init__(self, folder: Path) -> None:
        header = read_header(folder / HEADER, FORMAT, VERSION)
        super().__init__(folder)
        with explain_damage(folder / HEADER):
            self.sources = header["sources"]
            self.key = header["key"]  # None until the store is whole.
        self.fingerprint = header.get("fingerprint", "")
        self.sizes: dict[str, int] = header.get("sizes", {})
        self.rejected: dict[str, int] = header.get("rejected", {})
        self.drawn_splits: list[str] = header.get("drawn_splits", [])
        self.settings: dict[str, Any] = header.get("settings", {})
        """Those that it was prepared with, by their dotted keys."""
        self.reader = header.get("reader", 1)

    @staticmethod
    def place(folder: Path) -> StoreFolder:
        return StoreFolder(folder, HEADER, lambda header: pair_files(PairStore(header.parent).sizes))

    def drawn_test_ids(self) -> set[str]:
        return {pair.id for pair in self.pairs("test")} if "test" in self.drawn_splits else set()

    def pairs(self, split: str) -> list[SentencePair]:
        if split == WHOLE_CORPUS and split not in self.sizes:
            return [pair for part in self.sizes for pair in self.pairs(part)]
        if split not in self.sizes:
            raise KospeechError(f"{self.folder} has no split '{split}'. {suggest(split, self.sizes)}")
        path = self.folder / f"{split}.jsonl"
        try:
            pairs = [SentencePair(**json.loads(line)) for line in path.read_bytes().splitlines()]
        except (OSError, ValueError, TypeError):
            pairs = []
        if len(pairs) != self.sizes[split]:
            raise KospeechError(f"{path} is missing or was edited. Prepare the corpus into a new folder.")
        return pairs

    def training_sides(self, text: PairTextSettings, workers: int) -> tuple[EncodedTexts, EncodedTexts]:
        """The dictionaries, learnt from train alone, and its ids. They are made when first needed."""
        imported = UNITS[text.unit].fit([], text).state() if text.vocabulary else None
        folder = (
            self.folder
            / f"ids-{short_hash(text.without_auto().cache_key_fields() | {'vocabulary': imported})}"
        )
        if not (folder / "train.npz").is_file():
            with waiting_lock(self.folder):
                if not (folder / "train.npz").is_file():
                    _write_ids(folder, self.pairs("train"), text, workers)
        arrays, remedy = read_arrays(folder / "train.npz"), f"Delete {folder} to have it made again."
        with explain_damage(folder / "dictionaries.json", remedy):
            saved = json.loads((folder / "dictionaries.json").read_bytes())
            source, target = (
                EncodedTexts(restore_tokenizer(saved[s]), arrays[s], arrays[f"{s}_lengths"]) for s in saved
            )
        if any(side.ids.max(initial=0) >= len(side.tokenizer) for side in (source, target)):
            raise KospeechError(f"The ids in {folder} do not fit its dictionaries. {remedy}")
        return source, target


def pair_files(splits: Iterable[str]) -> list[str]:
    return [REJECTED, *(f"{split}.jsonl" for split in splits)]


def write_pair_store(
    folder: Path, corpus: PairCorpus, sources: list[str], settings: dict[str, Any], key: str
) -> None:
    """The header is last, as it marks the store as whole."""
    fingerprint = hashlib.sha256()
    for split, pairs in corpus.splits.items():
        with atomic_write(folder / f"{split}.jsonl") as file:
            for line in (json_line(pair._asdict()) for pair in pairs):
                file.write(line)
                fingerprint.update(line)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "sources": sources,
        "key": key,
        "reader": READER_REVISION,
        "settings": settings,
        "drawn_splits": corpus.drawn_splits,
        "fingerprint": fingerprint.hexdigest(),
        "sizes": {split: len(pairs) for split, pairs in corpus.splits.items()},
        "rejected": Counter(rejection.split or "" for rejection in corpus.rejections),
    }
    write_text(folder / HEADER, json.dumps(header, ensure_ascii=False, indent=1))


def _write_ids(folder: Path, pairs: list[SentencePair], text: PairTextSettings, workers: int) -> None:
    sides = {"source": [pair.source for pair in pairs], "target": [pair.target for pair in pairs]}
    joint = UNITS[text.unit].fit([*sides["source"], *sides["target"]], text) if text.joint else None
    starts, saved, arrays = range(0, len(pairs), LINES_PER_JOB), {}, {}
    with Parallel(min(workers, len(starts))) as parallel:
        for side, texts in sides.items():
            tokenizer = joint or UNITS[text.unit].fit(texts, text)
            parts = parallel(delayed(tokenizer.encode_all)(texts[n : n + LINES_PER_JOB]) for n in starts)
            arrays[side], arrays[f"{side}_lengths"] = map(np.concatenate, zip(*parts, strict=True))
            saved[side] = save_tokenizer(text.unit, tokenizer)
    begin_arrays(folder)
    write_text(folder / "dictionaries.json", json.dumps(saved, ensure_ascii=False))
    write_arrays(folder / "train.npz", arrays)
