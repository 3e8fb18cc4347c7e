"""The files of all the sources together, as readers see them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from kospeech.audio.io.formats import VIDEO_SUFFIXES
from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.finder import Finder, Match, exact_match
from kospeech.corpora.settings import CorpusSettings
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.archives import ARCHIVE_NAME, slices_of
from kospeech.files.names import disk_name, suffix_of, tidy_path
from kospeech.files.tree import SourceFile, expand_archives, walk

MEDIA_SUFFIXES = AUDIO_SUFFIXES | VIDEO_SUFFIXES
ANY_AUDIO_SUFFIX = f"(?:{'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})"
"""For a regular expression."""
_TEXT_SUFFIXES = frozenset({".txt"})
_LEVELS_ABOVE_A_LIST = 3  # Kaldi's data/train/wav.scp gives paths from two folders up.


class Source:
    """Clips, and the documents that may describe them. Labels and audio may come from different sources."""

    def __init__(self, paths: Sequence[Path], settings: CorpusSettings) -> None:
        self.roots, self._encoding = name_sources(paths), settings.encoding
        self.notes: list[str] = []
        self.hints: list[str] = []  # Why a file was passed over: shown only if clips lack text.
        self.left_out: set[SourceFile] = set()  # Clips that need no transcript.
        self.outside: set[SourceFile] = set()  # Files that documents name beyond the sources.
        self.clips: list[SourceFile] = []
        self._documents: dict[str, list[SourceFile]] = defaultdict(list)
        self._taken: set[SourceFile] = set()
        videos: list[SourceFile] = []  # They can be named, but need no transcript.
        for entry in expand_archives(files_of(self.roots)):
            if (suffix := entry.suffix) in MEDIA_SUFFIXES:
                if is_in_folder(entry, settings.audio_folder):
                    (self.clips if suffix in AUDIO_SUFFIXES else videos).append(entry)
            else:
                entry.encoding = settings.encoding
                self._documents[suffix].append(entry)
        if inner := [entry for entry in self._documents[".zip"] if entry.member]:
            self.notes.append(f"{inner[0]} is a zip inside a zip, and is not read. Unpack the outer one.")
        self._finders = {MEDIA_SUFFIXES: Finder(chain(self.clips, videos), MEDIA_SUFFIXES)}
        self._around_lists: dict[tuple[str, Collection[str]], Finder] = {}

    def documents(self, *suffixes: str) -> Iterator[SourceFile]:
        """Yield the files with these lower-case suffixes that no reader has taken."""
        for suffix in suffixes:
            yield from (entry for entry in self._documents[suffix] if entry not in self._taken)

    def take(self, document: SourceFile) -> None:
        """Keep later readers from a document that this one has understood."""
        self._taken.add(document)

    def has_clip(self, stem: str) -> bool:
        return bool(self._finders[MEDIA_SUFFIXES].with_stem(stem))

    def has_audio(self, stem: str) -> bool:
        """As `has_clip`, but a video does not count."""
        return any(one.suffix in AUDIO_SUFFIXES for one in self._finders[MEDIA_SUFFIXES].with_stem(stem))

    def names_clip(self, written: str) -> bool:
        """Whether the end of a path, with its suffix or without, is the name of some clip."""
        name = tidy_path(written).rpartition("/")[2]
        return self.has_clip(name.rpartition(".")[0] if suffix_of(name) in MEDIA_SUFFIXES else name)

    def hint(self, hint: str) -> None:
        self.hints += [hint] if hint else []

    def find_clip(self, written: str | None, document: SourceFile) -> Match | None:
        """The clip that `document` calls `written`, or else the one with the document's own stem."""
        if written is None:
            return self._finders[MEDIA_SUFFIXES].search(document.stem, document.folder)
        return self._find(written, document, MEDIA_SUFFIXES)

    def find_text(self, written: str, document: SourceFile) -> SourceFile | None:
        """Take the .txt file that `document` calls `written`."""
        if _TEXT_SUFFIXES not in self._finders:
            self._finders[_TEXT_SUFFIXES] = Finder(self._documents[".txt"], _TEXT_SUFFIXES)
        with suppress(UnusableUtterance):
            if match := self._find(written, document, _TEXT_SUFFIXES):
                match.entry.encoding = self._encoding
                self.take(match.entry)
                return match.entry
        return None

    def _find(self, written: str, document: SourceFile, suffixes: frozenset[str]) -> Match | None:
        """Try the path as it stands, then as a stale one under the sources, then further afield."""
        written, finder = tidy_path(written), self._finders[suffixes]
        if entry := finder.at(posixpath.normpath(posixpath.join(document.folder, written))):
            return exact_match(entry)
        is_named = document.name in self.roots  # The user gave this very file as a source.
        may_lead_outside = is_named or written.startswith(("/", "..")) or written[1:2] == ":"
        if may_lead_outside and (match := self._find_on_disk(written, document, finder, levels=1)):
            return match
        match = finder.search(written, document.folder)
        if match is None and (is_named or not self.clips):
            match = self._find_on_disk(written, document, finder, levels=_LEVELS_ABOVE_A_LIST)
        if match is None and is_named:
            match = self._around(document, suffixes).search(written, document.folder)
            self.outside.update([match.entry] if match else [])
        return match

    def _find_on_disk(self, written: str, document: SourceFile, finder: Finder, levels: int) -> Match | None:
        if document.member is not None or suffix_of(written) not in finder.suffixes:
            return None
        home = Path(document.file).parent
        for base in [home, *home.parents][:levels]:
            file = os.path.normpath(base / written)
            if entry := finder.on_disk(file):
                return exact_match(entry)
            if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long.)
                is_same_drive = Path(file).drive == home.drive
                relative = disk_name(os.path.relpath(file, home) if is_same_drive else file)
                entry = SourceFile(posixpath.normpath(f"{document.folder}/{relative}"), file)
                self.outside.add(entry)
                return exact_match(entry)
        return None

    def _around(self, document: SourceFile, suffixes: frozenset[str]) -> Finder:
        """The files under the folder of a list that was given alone. They need not all be in the list."""
        key = (document.folder, suffixes)
        if key not in self._around_lists:
            entries = walk(Path(document.file).parent, document.folder)
            wanted = (entry for entry in entries if entry.suffix in suffixes)
            self._around_lists[key] = Finder(wanted, suffixes)
        return self._around_lists[key]


def is_in_folder(entry: SourceFile, folder: str | None) -> bool:
    """Whether any folder above it has that name. With None, everything is."""
    return folder is None or f"/{tidy_path(folder).strip('/')}/" in f"/{entry.name}"


def name_sources(paths: Sequence[Path]) -> dict[str, Path]:
    """Give each source the name that its files' names start with. A list's name includes its folder's."""
    roots: dict[str, Path] = {}
    homes: dict[str, Path] = {}
    for path in dict.fromkeys(map(_root_of, paths)):
        is_list = not path.is_dir() and not ARCHIVE_NAME.fullmatch(path.name)
        home = path.parent if is_list else path
        name = disk_name(home.name) or "root"
        while homes.setdefault(name, home) != home:
            name = f"_{name}"
        roots[f"{name}/{disk_name(path.name)}" if is_list else name] = path
    folders = {path for path in roots.values() if path.is_dir()}
    return {name: path for name, path in roots.items() if folders.isdisjoint(path.parents)}


def files_of(roots: dict[str, Path]) -> Iterator[SourceFile]:
    """Yield the files on the disk that the sources consist of, with archives still closed."""
    for name, path in sorted(roots.items()):
        if path.is_dir():
            yield from walk(path, name)
        else:
            yield from (SourceFile(name, str(file)) for file in slices_of(path))


def _root_of(given: Path) -> Path:
    path = Path(os.path.normpath(given.expanduser().absolute()))
    if not path.exists():
        path = path.with_name(f"{path.name}.part0")
    if not path.exists():
        raise KospeechError(f"There is no {given}. Give a corpus's folder, zip, table or manifest.")
    return path.parent if path.name == "wav.scp" else slices_of(path)[0]
