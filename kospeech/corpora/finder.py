"""Finding the file that a list means, when its path is stale or lies in a parallel tree."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from kospeech.audio.io.formats import VIDEO_SUFFIXES
from kospeech.errors import UnusableUtterance
from kospeech.files.names import suffix_of
from kospeech.files.tree import SourceFile

# What tells a tree of labels from its twin tree of audio.
_ROLE_FOLDER = re.compile(
    r"[\d._ ]*(?:(?:라벨링?|원천) ?(?:데이터)?"
    r"|(?:wav|pcm|flac|audio|clip|txt|text|json|label|script|transcript|transcription)s?)"
)
_ROLE_MARK = re.compile(r"\[(?:라벨링?|원천)\]|(?<=^[tv])[ls](?![a-z])")
_ONE_OF_A_SERIES = re.compile(
    r".*(?:spk|speaker|화자|session|세션).+|(?!v\d|mp\d)[a-z]{0,2}[-_]?\d{1,6}|[a-z]"
)
_LEADING_ZEROS = re.compile(r"(?<!\d)0+|[-_ ]")


class Match(NamedTuple):
    """`strength` counts the folders on which the written path and the file's own path agree."""

    entry: SourceFile
    strength: int


class Finder:
    """An index of `entries` by stem. A look-up takes constant time, however often a stem is reused."""

    def __init__(self, entries: Iterable[SourceFile], suffixes: Collection[str]) -> None:
        self.suffixes = suffixes
        self._by_stem: dict[str, SourceFile | list[SourceFile]] = {}  # Most stems have one, and no list.
        self._folders: set[tuple[str, ...]] = set()
        for entry in entries:
            known = self._by_stem.setdefault(stem := entry.stem.casefold(), entry)
            if isinstance(known, list):
                known.append(entry)
            elif known is not entry:
                self._by_stem[stem] = [known, entry]
            self._folders.add(landmarks(entry.folder))
        self._subgroups: dict[tuple[int, int], dict[str, list[SourceFile]]] = {}

    def with_stem(self, stem: str) -> list[SourceFile]:
        return _as_list(self._by_stem.get(stem.casefold(), []))

    def at(self, name: str) -> SourceFile | None:
        folder, _, basename = name.rpartition("/")
        return self._by_folder.get(folder, {}).get(basename)

    def on_disk(self, file: str) -> SourceFile | None:
        folder, basename = os.path.split(file)
        return self._by_disk_folder.get(folder, {}).get(basename)

    def search(self, written: str, near: str) -> Match | None:
        """The file whose path ends most like `written`; of several, the closest to the folder `near`."""
        folder, _, basename = written.rpartition("/")
        stem = basename.rpartition(".")[0] if suffix_of(basename) in self.suffixes else basename
        if not (group := self.with_stem(stem)):
            return None
        expected = landmarks(posixpath.join(near, folder))
        if len(group) > 1:
            group = self._narrow(group, expected, range(-1, -len(expected) - 1, -1))
            group = self._narrow(group, landmarks(near), range(len(landmarks(near))))
        entry = group[0] if len(group) == 1 else _choose(group, written, stem)
        found = landmarks(entry.folder)
        if expected in self._folders and found[: len(expected)] != expected:
            return None  # The right folder is here and lacks the file, so this is only a namesake.
        if _is_in_sibling_folder(posixpath.join(near, folder), entry.folder):
            return None
        return Match(entry, _shared_ending(expected, found))

    def _narrow(self, group: list[SourceFile], wanted: tuple[str, ...], positions: range) -> list[SourceFile]:
        """Keep the files that have the `wanted` folder at each position, for as long as any have."""
        for position in positions:
            if len(group) == 1:
                break
            key = (id(group), position)
            if key not in self._subgroups:
                self._subgroups[key] = defaultdict(list)
                for entry in group:
                    if -len(folders := landmarks(entry.folder)) <= position < len(folders):
                        self._subgroups[key][folders[position]].append(entry)
            if wanted[position] not in self._subgroups[key]:
                break
            group = self._subgroups[key][wanted[position]]
        return group

    @cached_property
    def _by_folder(self) -> dict[str, dict[str, SourceFile]]:
        return self._index(lambda entry: (entry.folder, entry.basename))

    @cached_property
    def _by_disk_folder(self) -> dict[str, dict[str, SourceFile]]:
        return self._index(lambda entry: os.path.split(entry.file))

    def _index(self, place_of: Callable[[SourceFile], tuple[str, str]]) -> dict[str, dict[str, SourceFile]]:
        index: dict[str, dict[str, SourceFile]] = defaultdict(dict)
        for entry in chain.from_iterable(map(_as_list, self._by_stem.values())):
            folder, basename = place_of(entry)
            index[folder][entry.basename if basename == entry.basename else basename] = entry
        return index


def _as_list(group: SourceFile | list[SourceFile]) -> list[SourceFile]:
    return group if isinstance(group, list) else [group]


def exact_match(entry: SourceFile) -> Match:
    return Match(entry, len(landmarks(entry.folder)))


@lru_cache(maxsize=1 << 16)
def landmarks(folder: str) -> tuple[str, ...]:
    """The folders of a path, spelled so that parallel trees, and a zip and its content, come out alike."""
    kept: list[str] = []
    for part in posixpath.normpath(folder).casefold().split("/"):
        landmark = "" if _ROLE_FOLDER.fullmatch(part) else _ROLE_MARK.sub("", part).strip()
        if landmark not in ("", ".") and kept[-1:] != [landmark]:
            kept.append(landmark)
    return tuple(kept)


def differ_in_one_folder(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return len(first) == len(second) and sum(map(str.__ne__, first, second)) == 1


@lru_cache(maxsize=4096)
def _is_in_sibling_folder(expected_folder: str, found_folder: str) -> bool:
    """Whether a file is in `spkB` where `spkA` was expected. Those are of a series, not one renamed."""
    if any(_ROLE_MARK.search(part) for part in found_folder.casefold().split("/")):
        return False  # AI Hub numbers its zips of labels and of audio apart.
    expected, found = landmarks(expected_folder), landmarks(found_folder)
    shared = _shared_ending(expected, found)
    if shared >= min(len(expected), len(found) - 1):
        return False
    names = expected[-1 - shared], found[-1 - shared]
    differ = len({_LEADING_ZEROS.sub("", name) for name in names}) > 1
    return differ and all(map(_ONE_OF_A_SERIES.fullmatch, names))


@lru_cache(maxsize=4096)
def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    return len(posixpath.commonprefix([first[::-1], second[::-1]]))


def _choose(group: list[SourceFile], written: str, stem: str) -> SourceFile:
    """One clip may be there in two formats. Files in different places cannot be told apart."""
    if any(landmarks(entry.folder) != landmarks(group[0].folder) for entry in group):
        detail = f"{written} may be {group[0]} or {group[-1]}; write more, or set data.audio_folder"
        raise UnusableUtterance("ambiguous path", detail)

    def fit(entry: SourceFile) -> tuple[bool, ...]:
        return entry.name.endswith(f"/{written}"), entry.suffix not in VIDEO_SUFFIXES, entry.stem == stem

    return max(group, key=fit)
