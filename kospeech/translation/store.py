"""Prepared pairs on disk: the text of each split, to which each choice of units adds the training ids."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed

from kospeech.corpora import READER_REVISION, Rejection
from kospeech.data import Batch, Dataset, Lengths
from kospeech.data.store.base import WHOLE_CORPUS, BaseOrigin, BaseStore, begin_arrays
from kospeech.errors import KospeechError, suggest
from kospeech.files.writing import atomic_write, json_line, write_text
from kospeech.formats import stores
from kospeech.tensors import Plan, fill_batches, longest_first, pad
from kospeech.text.units import UNITS, Tokenizer, restore_tokenizer, save_tokenizer
from kospeech.translation.settings import PairTextSettings

DICTIONARIES = "dictionaries.json"
LINES_PER_JOB = 100_000
"""Fewer would not repay the start of a process."""


class SentencePair(NamedTuple):
    id: str
    source: str
    target: str


@dataclass
class PairCorpus:
    """What the readers of pairs return."""

    splits: dict[str, list[SentencePair]] = field(default_factory=dict)
    rejections: list[Rejection] = field(default_factory=list)
    drawn_splits: list[str] = field(default_factory=list)


class EncodedTexts(NamedTuple):
    """The sources, or the targets, of some pairs."""

    tokenizer: Tokenizer
    ids: np.ndarray
    lengths: np.ndarray


class PairDataset(Dataset):
    """Holds its ids in memory. Each source gains the end token, which shows a model where it stops."""

    def __init__(self, source: EncodedTexts, target: EncodedTexts, id_of: Callable[[int], str]) -> None:
        self.source, self.target, self.id = source, target, id_of
        self._sources, self._targets = (np.append(0, side.lengths.cumsum()) for side in (source, target))

    @classmethod
    def of_sources(cls, source: Tokenizer, target: Tokenizer, texts: Sequence[str]) -> Self:
        """With no targets. A row's id is its number."""
        no_targets = EncodedTexts(target, *target.encode_all([""] * len(texts)))
        return cls(EncodedTexts(source, *source.encode_all(texts)), no_targets, str)

    def decoding_plan(self, max_tokens: int) -> Plan:
        lengths = self.lengths(0).source
        return fill_batches(longest_first(lengths), lengths, max_tokens)

    def lengths(self, epoch: int) -> Lengths:
        return Lengths(self.source.lengths + 1, self.target.lengths)

    def fetch(self, rows: np.ndarray, epoch: int) -> Batch:
        source, target = self.source.tokenizer, self.target.tokenizer
        sources = [self.source.ids[self._sources[row] : self._sources[row + 1]] for row in rows]
        targets = [self.target.ids[self._targets[row] : self._targets[row + 1]] for row in rows]
        ended = pad([np.append(ids, source.end) for ids in sources], source.pad, np.int64)
        return Batch([self.id(row) for row in rows], *ended, *pad(targets, target.pad, np.int64))


@dataclass(frozen=True, kw_only=True)
class PairOrigin(BaseOrigin):
    settings: dict[str, Any]
    """Those that it was prepared with, by their dotted keys."""


class PairStore(BaseStore):
    FORMAT, HEADER = stores.PAIR_STORE, "pairs.json"
    origin: PairOrigin

    def _read_header(self, header: dict[str, Any]) -> None:
        self.origin = PairOrigin(**header["origin"])
        self.sizes: dict[str, int] = header["sizes"]

    def drawn_test_ids(self) -> set[str]:
        return {pair.id for pair in self.pairs("test")} if "test" in self.origin.drawn_splits else set()

    def pairs(self, split: str) -> list[SentencePair]:
        if split == WHOLE_CORPUS and split not in self.sizes:
            return [pair for part in self.sizes for pair in self.pairs(part)]
        if split not in self.sizes:
            raise KospeechError(f"{self.folder} has no split '{split}'. {suggest(split, self.sizes)}")
        with stores.explain_damage(path := self.folder / f"{split}.jsonl"):
            pairs = [SentencePair(**json.loads(line)) for line in path.read_bytes().splitlines()]
            if len(pairs) != self.sizes[split]:
                raise ValueError("it has another number of lines")
        return pairs

    def training_sides(self, text: PairTextSettings, workers: int) -> tuple[EncodedTexts, EncodedTexts]:
        """The dictionaries, learnt from train alone, and its ids. They are made when first needed."""
        imported = UNITS[text.unit].fit([], text).state() if text.vocabulary else None
        key = text.without_auto().cache_key_fields() | {"vocabulary": imported}
        folder = self.folder / f"ids-{stores.short_hash(key)}"
        index, remedy = folder / stores.PAIR_IDS, f"Delete {folder} to have it made again."
        self.ensure_arrays(index, lambda: _write_ids(folder, self.pairs("train"), text, workers))
        arrays = stores.read_arrays(index)
        with stores.explain_damage(folder / DICTIONARIES, remedy):
            saved = json.loads((folder / DICTIONARIES).read_bytes())
            source, target = (
                EncodedTexts(restore_tokenizer(saved[s]), arrays[s], arrays[f"{s}_lengths"]) for s in saved
            )
        if any(side.ids.max(initial=0) >= len(side.tokenizer) for side in (source, target)):
            raise KospeechError(f"The ids in {folder} do not fit its dictionaries. {remedy}")
        return source, target


def write_pair_store(
    folder: Path, corpus: PairCorpus, sources: list[str], settings: dict[str, Any], key: str
) -> None:
    fingerprint = hashlib.sha256()
    for split, pairs in corpus.splits.items():
        with atomic_write(folder / f"{split}.jsonl") as file:
            for line in (json_line(pair._asdict()) for pair in pairs):
                file.write(line)
                fingerprint.update(line)
    origin = PairOrigin(
        key=key,
        sources=sources,
        reader=READER_REVISION,
        drawn_splits=corpus.drawn_splits,
        rejected=dict(Counter(rejection.split or "" for rejection in corpus.rejections)),
        settings=settings,
    )
    sizes = {split: len(pairs) for split, pairs in corpus.splits.items()}
    fields = {"fingerprint": fingerprint.hexdigest(), "sizes": sizes}
    PairStore.write_header(folder, origin, stores.pair_files(sizes), fields)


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
    write_text(folder / DICTIONARIES, json.dumps(saved, ensure_ascii=False))
    stores.write_arrays(folder / stores.PAIR_IDS, arrays)
