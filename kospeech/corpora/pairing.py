"""Transcripts meet their clips. Whatever is left over on either side is rejected."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.finder import differ_in_one_folder, landmarks
from kospeech.corpora.readers import READERS
from kospeech.corpora.records import Rejection, TranscriptRecord, read_transcript
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import TRAIN, known_split, split_by_purpose, split_of_folder
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.names import suffix_of, tidy_path
from kospeech.files.tables import is_blank
from kospeech.files.tree import SourceFile


class MatchedClip(NamedTuple):
    clip: SourceFile
    transcript: TranscriptRecord
    strength: int

    @property
    def split(self) -> str | None:
        return _split_of(self.transcript, self.clip)


class Pairing:
    """Collects the transcripts of one reader after another. A clip belongs to the first that has it."""

    def __init__(self, source: Source, settings: CorpusSettings) -> None:
        self.source = source
        self.pairs: list[MatchedClip] = []
        self.layouts: list[str] = []
        self.strays: list[Rejection] = []  # From readers that found no clip at all.
        self._rejections: list[Rejection] = []
        self._owners: dict[SourceFile, str] = {}
        self._failures: list[tuple[SourceFile, str, Rejection]] = []
        for layout in READERS if settings.layout == "auto" else [settings.layout]:
            self._add(layout, READERS[layout](source, settings))

    def _add(self, layout: str, transcripts: Iterable[TranscriptRecord]) -> None:
        found: list[MatchedClip] = []
        clipless: list[Rejection] = []
        owner_of_repeats = None
        for transcript in transcripts:
            clip, transcript.layout = None, layout
            try:
                if not (match := self.source.find_clip(transcript.audio, transcript.document)):
                    raise transcript.problem or _missing(transcript)
                clip, strength = match
                if clip in self._owners:
                    owner_of_repeats = self._owners[clip]
                    continue
                _load_text(transcript)
            except UnusableUtterance as error:
                if clip is None:
                    clipless.append(_reject(transcript, None, error))
                else:
                    self._failures.append((clip, layout, _reject(transcript, clip, error)))
            else:
                found.append(MatchedClip(clip, transcript, strength))
        rivals: dict[tuple[object, ...], list[MatchedClip]] = defaultdict(list)
        namesakes, owned = _folders_of_namesakes(found), len(self._owners)
        repeated = {clip for clip, count in Counter(pair.clip for pair in found).items() if count > 1}
        for pair in found:
            clip, transcript, _ = pair
            if namesakes and (clip.folder, transcript.written_folder) in namesakes:
                clipless.append(_reject(transcript, None, _missing(transcript)))
                continue
            self._owners[clip] = layout
            if clip in repeated:
                rivals[clip, transcript.channel, transcript.start, transcript.end].append(pair)
            else:
                self.pairs.append(pair)
        for group in rivals.values():
            self.pairs += group if len(group) == 1 else self._settle(group)
        if len(self._owners) > owned:
            self.layouts.append(layout)
            self._rejections += clipless
        elif owner_of_repeats:
            self.source.notes.append(
                f"Clips read as '{owner_of_repeats}' are also described as '{layout}'. "
                f"Set data.layout={layout} to use that instead."
            )
        else:
            self.strays += clipless

    def rejections(self) -> list[Rejection]:
        failures = [one for clip, layout, one in self._failures if self._owners.get(clip, layout) == layout]
        others = self.source.left_out | {clip for clip, _, _ in self._failures}
        unclaimed = [clip for clip in self.source.clips if clip not in self._owners and clip not in others]
        stems = {clip.stem for clip in unclaimed}
        other_formats = {
            (clip.folder, clip.stem) for clip in chain(self._owners, others) if clip.stem in stems
        }
        # A line that was rejected before its clip was known must not cost that utterance twice.
        listed = {rejection.id for rejection in self._rejections if rejection.reason != "missing audio"}
        orphans = []
        for clip in unclaimed:
            if (clip.folder, clip.stem) not in other_formats and clip.stem not in listed:
                split, audio = known_split(clip.folder), AudioLocator(clip.file, clip.member)
                orphans.append(Rejection(clip.stem, str(clip), "missing transcript", "", split, audio))
        return [*self._rejections, *failures, *orphans]

    def _settle(self, group: list[MatchedClip]) -> list[MatchedClip]:
        """Choose among transcripts of the same audio: by the fit of the path, then held-out before train."""
        best, *others = sorted(group, key=lambda pair: (-pair.strength, pair.split in (TRAIN, None)))
        is_disputed = False
        for other in others:
            first, second = best.transcript, other.transcript
            if second.text == first.text:
                first.split = first.split or second.split
                is_elsewhere = (second.document, second.sheet) != (first.document, first.sheet)
                if is_elsewhere and other.split in (best.split, None):
                    continue  # Lists may overlap, as all.csv and train.csv do.
                problem = UnusableUtterance("duplicate id", f"it repeats {first.origin}")
            elif other.strength < best.strength:
                self._rejections.append(_reject(second, None, _missing(second)))
                continue
            else:
                _refuse_rival_folders(first, second)
                is_disputed = True
                problem = UnusableUtterance("duplicate id", f"its text differs from that of {first.origin}")
            self._rejections.append(_reject(second, other.clip, problem))
        return [] if is_disputed else [best]


def _folders_of_namesakes(pairs: list[MatchedClip]) -> set[tuple[str, str]]:
    """Each folder of clips, with each written folder that led there but is not a name of it.

    Where rows name both `kim/` and `lee/`, the rows for a missing `lee/` do not mean the files in `kim/`.
    """
    strengths = {(pair.clip.folder, pair.transcript.written_folder): pair.strength for pair in pairs}
    best = dict(sorted(strengths, key=strengths.__getitem__))
    return {
        (folder, written)
        for (folder, written), strength in strengths.items()
        if strength < strengths[folder, best[folder]]
        and differ_in_one_folder(landmarks(written), landmarks(best[folder]))
    }


def _load_text(transcript: TranscriptRecord) -> None:
    if transcript.problem:
        raise transcript.problem
    text = read_transcript(transcript.text) if isinstance(transcript.text, SourceFile) else transcript.text
    transcript.text = " ".join(text.split())
    if is_blank(transcript.text):
        raise UnusableUtterance("missing transcript", f"the text is {transcript.text or 'empty'}")


def _refuse_rival_folders(first: TranscriptRecord, second: TranscriptRecord) -> None:
    if first.audio is second.audio is None and first.document.suffix == second.document.suffix == ".txt":
        folders = [set(transcript.document.folder.split("/")) for transcript in (first, second)]
        if choices := sorted(folders[0] ^ folders[1]):
            raise KospeechError(
                f"{first.document} and {second.document} give different texts for one clip. "
                f"Say which folder to use: set data.transcript_folder to {' or '.join(choices)}."
            )


def _missing(transcript: TranscriptRecord) -> UnusableUtterance:
    return UnusableUtterance("missing audio", f"found no clip for '{_written_name(transcript)}'")


def _written_name(transcript: TranscriptRecord) -> str:
    return transcript.document.stem if transcript.audio is None else transcript.audio


def _split_of(transcript: TranscriptRecord, clip: SourceFile | None) -> str | None:
    folder = clip.folder if clip else transcript.written_folder
    folders = sorted([transcript.document.folder, folder], key=lambda folder: "/" not in folder)
    if split := transcript.split or split_of_folder(folders[0]) or split_of_folder(folders[1]):
        return split
    purposes = [split_by_purpose(folder), split_by_purpose(transcript.document.folder)]
    if transcript.audio is not None:  # The document is a list, whose own name may tell.
        purposes.append(split_by_purpose(transcript.document.stem))
    return min(filter(None, purposes), key=lambda split: split == TRAIN, default=None)


def _reject(transcript: TranscriptRecord, clip: SourceFile | None, error: UnusableUtterance) -> Rejection:
    name = clip.basename if clip else tidy_path(_written_name(transcript)).rpartition("/")[2]
    stem = name.rpartition(".")[0] if suffix_of(name) in AUDIO_SUFFIXES else name
    names = (transcript.id, stem) if transcript.is_segment else (stem, transcript.id)
    identifier = next(filter(None, names), f"{transcript.document.basename}:{transcript.line}")
    is_placed = error.detail.startswith(str(transcript.document))
    detail = error.detail if is_placed else f"{transcript.origin}: {error.detail}"
    file = str(clip or transcript.document)
    audio = transcript.locate(clip) if clip else None
    return Rejection(identifier, file, error.reason, detail, _split_of(transcript, clip), audio)
