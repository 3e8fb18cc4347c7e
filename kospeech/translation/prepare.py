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
from kospeech.data.prepare.preparation import HALF_PREPARED, Preparation, ignored_settings
from kospeech.data.prepare.rejections import Losses
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.files.writing import write_json_lines
from kospeech.formats.stores import REJECTED, pair_files, read_unfinished, source_key
from kospeech.translation import numbers, reading
from kospeech.translation.settings import PairSettings, PairTextSettings
from kospeech.translation.store import PairCorpus, PairStore, write_pair_store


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
        if not prepared.key:
            raise KospeechError(f"{prepared.folder} {HALF_PREPARED}")
        for key, asked in ignored_settings(used := prepared.origin.settings, data=self.data, text=self.text):
            clash = f"{prepared.folder} was prepared with {key}={used[key]}"
            if asked and key in ("data.source", "data.target"):
                raise KospeechError(f"{clash}, not {asked}. Prepare the other direction from the files.")
            if asked is not None:
                warn(f"{key}={asked} has no effect: {clash}.")
        return prepared

    def differs_only_by_reader(self, store: PairStore) -> bool:
        _, signature, settings = self._reading
        earlier = settings | {"text.pair_order": self.text.order}  # Not all readers have had `auto`.
        keys = [_key(self.names, signature, one, store.reader) for one in (settings, earlier)]
        return store.key != self.key and store.key in keys

    def build(self, folder: Path, guard: OutputGuard) -> None:
        is_free = PairStore.is_at(folder) or read_unfinished(folder) or guard.overwrite
        if not is_free and (other := min(folder.glob("[!.]*"), default=None)):
            raise KospeechError(f"{other} is not part of a store of pairs. Prepare into another folder.")
        corpus = _split_and_sift(self._reading.read(), self.data)
        with PairStore.building(folder, self.key, pair_files(corpus.splits), guard) as work:
            write_json_lines(work / REJECTED, map(Rejection.to_json, corpus.rejections))
            losses = Losses(len(corpus.rejections), sum(map(len, corpus.splits.values())), noun="pairs")
            losses.check(self.data.max_rejected, work, corpus.rejections)
            write_pair_store(work, corpus, self.names, self._reading.settings, self.key)

    def finish(self, store: PairStore) -> None:
        losses = Losses(sum(store.origin.rejected.values()), sum(store.sizes.values()), noun="pairs")
        losses.check(self.data.max_rejected, store.folder)

    def source_has_changed(self, store: PairStore) -> bool:
        with suppress(KospeechError, OSError):
            data = PairSettings(**nest(store.origin.settings.items()).get("data", {}))
            signature = _choose_reading(store.sources, data, PairTextSettings()).signature
            return store.key != _key(store.sources, signature, store.origin.settings, store.reader)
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
    return source_key(names, signature, settings, reader if isinstance(signature, str) else 1)


def _cache_key_fields(data: PairSettings, text: PairTextSettings) -> dict[str, Any]:
    own = data.model_dump(include={"source", "target", "max_characters"})
    notation = text.model_dump(include={"pair_order", "keep_punctuation"})
    return dict(flatten({"data": data.reading() | own, "text": notation}))


def _choose_reading(names: list[str], data: PairSettings, text: PairTextSettings) -> _Reading:
    unpaired = text.without_auto()  # Only a speech corpus has a pair order to decide.
    if names == [numbers.NAME]:
        return _Reading(numbers.generate_number_pairs, numbers.VERSION, _cache_key_fields(data, unpaired))
    sources = [Path(name) for name in names]
    files = reading.find_line_files(sources[0], data)
    if (files and len(sources) > 1) or (sources[0].is_file() and reading.looks_line_aligned(sources[0])):
        raise KospeechError("For line-aligned files, name the one folder that holds them, and not the files.")
    if files:
        source, target = map(reading.ending_of, next(iter(files.values())))
        settings = _cache_key_fields(data.model_copy(update={"source": source, "target": target}), unpaired)
        stats = [(path.name, path.stat()) for both in files.values() for path in both]
        signature = [(name, status.st_size, status.st_mtime_ns) for name, status in stats]
        return _Reading(partial(reading.read_line_files, files, data.encoding), signature, settings)
    is_prepared = Store.is_at(sources[0])
    content = Store.open(sources[0]).fingerprint if is_prepared else source_signature(sources, data)
    read = partial(reading.read_transcript_pairs, sources, data, text)
    return _Reading(read, content, _cache_key_fields(data, text))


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
    held_out = {name if name in ("train", "dev") else "test" for name, pairs in splits.items() if pairs}
    for split, share in (("test", data.test_share), ("dev", data.dev_share)):
        if split not in held_out and (count := min(round(share * len(texts)), data.max_held_out)):
            say(f"There is no {split} split, so one is drawn from train with data.split_seed.")
            corpus.drawn_splits.append(split)
            drawn, texts = set(texts[:count]), texts[count:]
            splits[split] = [pair for pair in train if pair.source in drawn]
            train = [pair for pair in train if pair.source not in drawn]
    ordered = {"train": train} | {split: splits[split] for split in sorted(splits) if split != "train"}
    return replace(corpus, splits={split: pairs for split, pairs in ordered.items() if pairs})
