"""From whatever `data.corpus` names to a store of pairs."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kospeech.config import flatten, resolve_path
from kospeech.console import say, warn
from kospeech.corpora import Rejection, source_signature
from kospeech.data.arrays import waiting_lock
from kospeech.data.opening import refuse_inside_sources
from kospeech.data.store import REJECTED, Store, is_store, short_hash
from kospeech.errors import KospeechError
from kospeech.files.writing import PARTIAL_SUFFIX
from kospeech.pairs import numbers
from kospeech.pairs.line_files import (
    LineFiles,
    ending_of,
    find_line_files,
    looks_line_aligned,
    read_line_files,
)
from kospeech.pairs.records import PairCorpus
from kospeech.pairs.settings import PairSettings, PairTextSettings
from kospeech.pairs.store import VERSION, PairStore, is_pair_store, write_pair_store
from kospeech.pairs.transcripts import read_transcript_pairs


def source_names(data: PairSettings) -> list[str]:
    return [name if name == numbers.NAME else str(resolve_path(name)) for name in data.corpus]


def open_pairs(data: PairSettings, text: PairTextSettings, out: Path | None = None) -> PairStore:
    """The store of `data.corpus`. A raw source is prepared in `out` or the cache, if it has not been."""
    if not (names := source_names(data)):
        raise KospeechError("data.corpus is not set. Add data.corpus=PATH to the command.")
    if is_pair_store(first := Path(names[0])):
        if out or len(names) > 1:
            raise KospeechError(f"{first} is already prepared. Name the raw source.")
        return _prepared(PairStore(first), _deciding(data, text))
    if (files := find_line_files(first, data)) is not None:
        source, target = map(ending_of, next(iter(files.values())))
        data = data.model_copy(update={"source": source, "target": target})
    (read, signature), settings = _choose_reader(names, files, data, text), _deciding(data, text)
    key = short_hash(VERSION, names, signature, settings)
    folder = out or resolve_path(data.cache_dir) / f"{first.stem[:40].replace(':', '-')}-pairs-{key}"
    refuse_inside_sources(folder, [Path(name) for name in names], bool(out))
    if not _is_done(folder, names, key):
        with waiting_lock(folder):
            if not _is_done(folder, names, key):
                say(f"Preparing {', '.join(names)} in {folder}")
                write_pair_store(folder, _split_and_sift(read(), data), names, settings, key)
    store = PairStore(folder)
    rejected, usable = sum(store.rejected.values()), sum(store.sizes.values())
    if not usable or rejected > data.max_rejected * (rejected + usable):
        raise KospeechError(
            f"{rejected:,} of {rejected + usable:,} pairs are unusable, and {folder / REJECTED} lists them. "
            f"Mend them, or raise data.max_rejected (now {data.max_rejected:g})."
        )
    return store


def _deciding(data: PairSettings, text: PairTextSettings) -> dict[str, Any]:
    """The settings that decide which pairs a source has, by their dotted keys."""
    own = data.model_dump(include={"source", "target", "max_characters"})
    notation = text.model_dump(include={"pair_order", "keep_punctuation"})
    return dict(flatten({"data": data.reading() | own, "text": notation}))


def _prepared(store: PairStore, asked: dict[str, Any]) -> PairStore:
    if store.key is None:
        raise KospeechError(
            f"{store.folder} is only half prepared. Run the same `prepare` again to finish it."
        )
    for key, default in _deciding(PairSettings(), PairTextSettings()).items():
        if asked[key] not in (default, prepared := store.settings.get(key, asked[key])):
            clash = f"{store.folder} was prepared with {key}={prepared}"
            if key in ("data.source", "data.target"):
                raise KospeechError(f"{clash}, not {asked[key]}. Prepare the other direction from the files.")
            warn(f"{key}={asked[key]} has no effect: {clash}.")
    return store


def _choose_reader(
    names: list[str], files: LineFiles | None, data: PairSettings, text: PairTextSettings
) -> tuple[Callable[[], PairCorpus], object]:
    """How to read the source, and a value that changes when the source does."""
    if names == [numbers.NAME]:
        return numbers.generate_number_pairs, numbers.VERSION
    sources = [Path(name) for name in names]
    if (files and len(sources) > 1) or (sources[0].is_file() and looks_line_aligned(sources[0])):
        raise KospeechError("For line-aligned files, name the one folder that holds them, and not the files.")
    if files:
        stats = [(path.name, path.stat()) for both in files.values() for path in both]
        return partial(read_line_files, files), [(name, s.st_size, s.st_mtime_ns) for name, s in stats]
    content = Store(sources[0]).fingerprint if is_store(sources[0]) else source_signature(sources, data)
    return partial(read_transcript_pairs, sources, data, text), content


def _is_done(folder: Path, names: list[str], key: str) -> bool:
    """It refuses a folder that holds anything but this source's store."""
    others = [path for path in folder.glob("[!.]*") if path.suffix != PARTIAL_SUFFIX]
    if not is_pair_store(folder):
        if others:
            raise KospeechError(f"{others[0]} is not part of a store of pairs. Prepare into another folder.")
        return False
    store = PairStore(folder)
    if store.sources != names:
        raise KospeechError(f"{folder} holds the store of {store.sources[0]}. Choose another folder.")
    return store.key == key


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
