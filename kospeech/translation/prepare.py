"""From whatever `data.corpus` names to a store of pairs."""

import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from kospeech.config import flatten, resolve_path
from kospeech.config.loading import nest
from kospeech.console import say, warn
from kospeech.corpora import READER_REVISION, Rejection, source_signature
from kospeech.data.prepare.preparation import HALF_PREPARED, Preparation
from kospeech.data.store.base import REJECTED, short_hash
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import write_json_lines
from kospeech.translation import numbers
from kospeech.translation.line_files import (
    ending_of,
    find_line_files,
    looks_line_aligned,
    read_line_files,
)
from kospeech.translation.records import PairCorpus
from kospeech.translation.settings import PairSettings, PairTextSettings
from kospeech.translation.store import (
    VERSION,
    PairStore,
    pair_files,
    write_pair_store,
)
from kospeech.translation.transcripts import read_transcript_pairs


class PairPreparation(Preparation[PairStore]):
    store_class = PairStore
    data: PairSettings

    def __init__(self, data: PairSettings, text: PairTextSettings) -> None:
        super().__init__(data)
        self.text = text

    @cached_property
    def names(self) -> list[str]:
        return [name if name == numbers.NAME else str(resolve_path(name)) for name in self.data.corpus]

    @property
    def prefix(self) -> str:
        return f"{super().prefix.replace(':', '-')}pairs-"

    @property
    def key(self) -> str:
        return _key(self.names, self._reading.signature, self._reading.settings, READER_REVISION)

    def accept(self, prepared: PairStore) -> PairStore:
        if prepared.key is None:
            raise KospeechError(f"{prepared.folder} {HALF_PREPARED}")
        given = {
            "data": self.data.model_dump(exclude_unset=True),
            "text": self.text.model_dump(exclude_unset=True),
        }
        for key, asked in flatten(given):
            if asked is not None and asked != (used := prepared.settings.get(key, asked)):
                clash = f"{prepared.folder} was prepared with {key}={used}"
                if key in ("data.source", "data.target"):
                    raise KospeechError(f"{clash}, not {asked}. Prepare the other direction from the files.")
                warn(f"{key}={asked} has no effect: {clash}.")
        return prepared

    def differs_only_by_reader(self, store: PairStore) -> bool:
        _, signature, settings = self._reading
        earlier = settings | {"text.pair_order": self.text.order}  # Not all readers have had `auto`.
        keys = [_key(self.names, signature, one, store.reader) for one in (settings, earlier)]
        return store.key != self.key and store.key in keys

    def build(self, folder: Path, guard: OutputGuard) -> None:
        place = PairStore.place(folder)
        others = [] if place.is_whole or place.is_unfinished or guard.overwrite else folder.glob("[!.]*")
        if other := min(others, default=None):
            raise KospeechError(f"{other} is not part of a store of pairs. Prepare into another folder.")
        corpus = _split_and_sift(self._reading.read(), self.data)
        with place.building(self.key, pair_files(corpus.splits), guard) as work:
            write_json_lines(work / REJECTED, (rejection.to_json() for rejection in corpus.rejections))
            _check_rejections(len(corpus.rejections), sum(map(len, corpus.splits.values())), self.data, work)
            write_pair_store(work, corpus, self.names, self._reading.settings, self.key)

    def finish(self, store: PairStore) -> None:
        _check_rejections(sum(store.rejected.values()), sum(store.sizes.values()), self.data, store.folder)

    def source_has_changed(self, store: PairStore) -> bool:
        with suppress(KospeechError, OSError):
            sections = nest(store.settings.items())
            data, text = (
                PairSettings(**sections.get("data", {})),
                PairTextSettings(**sections.get("text", {})),
            )
            signature = _choose_reading(store.sources, data, text).signature
            return store.key != _key(store.sources, signature, store.settings, store.reader)
        return False

    @cached_property
    def _reading(self) -> "_Reading":
        return _choose_reading(self.names, self.data, self.text)


class _Reading(NamedTuple):
    read: Callable[[], PairCorpus]
    signature: object
    """It changes when the source does."""
    settings: dict[str, Any]
    """Those that decide which pairs the source has, by their dotted keys."""


def _key(names: list[str], signature: object, settings: dict[str, Any], reader: int) -> str:
    """Only a speech corpus, whose signature is a hash, goes through the readers that have revisions."""
    revision = [reader] if reader > 1 and isinstance(signature, str) else []
    return short_hash(VERSION, names, signature, settings, *revision)


def _check_rejections(rejected: int, usable: int, data: PairSettings, folder: Path) -> None:
    if not usable or rejected > data.max_rejected * (rejected + usable):
        raise KospeechError(
            f"{rejected:,} of {rejected + usable:,} pairs are unusable, and {folder / REJECTED} lists them. "
            f"Mend them, or raise data.max_rejected (now {data.max_rejected:g})."
        )


def _cache_key_fields(data: PairSettings, text: PairTextSettings) -> dict[str, Any]:
    own = data.model_dump(include={"source", "target", "max_characters"})
    notation = text.model_dump(include={"pair_order", "keep_punctuation"})
    return dict(flatten({"data": data.reading() | own, "text": notation}))


def _choose_reading(names: list[str], data: PairSettings, text: PairTextSettings) -> _Reading:
    unpaired = text.without_auto()  # Only a speech corpus has a pair order to decide.
    if names == [numbers.NAME]:
        return _Reading(numbers.generate_number_pairs, numbers.VERSION, _cache_key_fields(data, unpaired))
    sources = [Path(name) for name in names]
    files = find_line_files(sources[0], data)
    if (files and len(sources) > 1) or (sources[0].is_file() and looks_line_aligned(sources[0])):
        raise KospeechError("For line-aligned files, name the one folder that holds them, and not the files.")
    if files:
        source, target = map(ending_of, next(iter(files.values())))
        settings = _cache_key_fields(data.model_copy(update={"source": source, "target": target}), unpaired)
        stats = [(path.name, path.stat()) for both in files.values() for path in both]
        signature = [(name, status.st_size, status.st_mtime_ns) for name, status in stats]
        return _Reading(partial(read_line_files, files, data.encoding), signature, settings)
    content = (
        Store.open(sources[0]).fingerprint if Store.is_at(sources[0]) else source_signature(sources, data)
    )
    return _Reading(
        partial(read_transcript_pairs, sources, data, text), content, _cache_key_fields(data, text)
    )


def _split_and_sift(corpus: PairCorpus, data: PairSettings) -> PairCorpus:
    """Reject overlong training pairs, and draw missing splits, keeping equal sources on one side."""
    splits, train = dict(corpus.splits), []
    for pair in splits.get("train", []):
        if (longest := max(len(pair.source), len(pair.target))) <= data.max_characters:
            train.append(pair)
        else:
            detail = f"{longest:,} characters, and data.max_characters is {data.max_characters:,}"
            corpus.rejections.append(Rejection(pair.id, "", "too long", detail, "train"))
    texts = list(dict.fromkeys(pair.source for pair in train))
    random.Random(data.split_seed).shuffle(texts)
    held_out = {
        split if split == "dev" else "test" for split, pairs in splits.items() if pairs and split != "train"
    }
    for split, share in (("test", data.test_share), ("dev", data.dev_share)):
        if split not in held_out and (count := min(round(share * len(texts)), data.max_held_out)):
            say(f"There is no {split} split, so one is drawn from train with data.split_seed.")
            corpus.drawn_splits.append(split)
            drawn, texts = set(texts[:count]), texts[count:]
            splits[split] = [pair for pair in train if pair.source in drawn]
            train = [pair for pair in train if pair.source not in drawn]
    ordered = {"train": train} | {split: splits[split] for split in sorted(splits) if split != "train"}
    return replace(corpus, splits={split: pairs for split, pairs in ordered.items() if pairs})
