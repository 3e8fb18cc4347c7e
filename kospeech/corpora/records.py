"""What a reader finds, and what a corpus is made of."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from kospeech.audio.io.locator import AudioLocator, PcmFormat
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.names import tidy_path
from kospeech.files.tree import SourceFile
from kospeech.text.notation import NotationSettings, in_notation

MAX_TRANSCRIPT_BYTES = 1 << 20


class WrittenIn(NamedTuple):
    """What is known of one set's transcripts. The `text` settings decide the rest."""

    notation: str | None
    pair_order: str | None

    def rewrite(self, raw: str, wanted: NotationSettings) -> str:
        notation = {"plain": "plain", "ai_hub": "spelling", None: wanted.notation}[self.notation]
        own = {"notation": notation, "pair_order": self.pair_order or wanted.pair_order}
        return in_notation(raw, wanted.model_copy(update=own), wanted)


@dataclass(frozen=True, slots=True)
class Utterance:
    """`pronunciation_only` marks text that has lost the spelling side of its pairs, as KoSpeech's has."""

    id: str
    audio: AudioLocator
    raw_text: str
    split: str | None = None
    speaker: str | None = None
    recording: str | None = None
    pronunciation_only: bool = False
    is_draft: bool = False
    """Whether a model wrote the text, and nobody has edited it."""
    written_in: WrittenIn | None = None
    source: str = ""
    """The name of the source that holds its transcript."""
    layout: str = ""

    @property
    def plain(self) -> bool:
        """Whether its text is known to be ordinary writing."""
        return self.written_in is not None and self.written_in.notation == "plain"


@dataclass(frozen=True, slots=True)
class Rejection:
    """An utterance that is left out. `reason` is a short fixed phrase, and `detail` is about this one."""

    id: str
    file: str
    reason: str
    detail: str = ""
    split: str | None = None
    audio: AudioLocator | None = field(default=None, compare=False)
    """What is lost with it, where that is known."""

    def to_json(self, seconds: float | None = None) -> dict[str, Any]:
        record = {name: getattr(self, name) for name in ("id", "file", "reason", "detail", "split")}
        return record if seconds is None else record | {"seconds": seconds}


@dataclass
class Corpus:
    """`layouts` names the readers that found utterances, and `notes` are sentences for the user."""

    utterances: list[Utterance] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class TranscriptRecord:
    """What a `document` says about one utterance, before its clip has been looked for.

    `audio` is the path as written there, however stale; None stands for the document's own name.
    `text` may be a file that holds the text, which is read only if no earlier reader had the clip.
    A transcript with a `problem` becomes a rejection.
    """

    document: SourceFile
    audio: str | None = None
    text: str | SourceFile = ""
    line: int | None = None
    id: str | None = None
    split: str | None = None
    speaker: str | None = None
    recording: str | None = None
    channel: int | None = None
    start: float | None = None
    end: float | None = None
    pronunciation_only: bool = False
    problem: UnusableUtterance | None = None
    sheet: str | None = None
    pcm: PcmFormat | None = None
    track: int | None = None
    is_draft: bool = False
    written_in: WrittenIn | None = None
    layout: str = field(default="", init=False)

    @classmethod
    def in_list(
        cls, document: SourceFile, line: int | None, audio: str = "", text: str = "", **more: Any
    ) -> Self:
        """One of the many in a `document` whose name may give their split."""
        return cls(document, audio, text, line, split=split_in_name(document.stem), **more)

    def rejected(self, reason: str, detail: str) -> Self:
        self.problem = UnusableUtterance(reason, detail)
        return self

    @property
    def origin(self) -> str:
        sheet = f", sheet '{self.sheet}'" if self.sheet else ""
        return f"{self.document}{sheet}" + ("" if self.line is None else f", line {self.line}")

    @property
    def written_folder(self) -> str:
        return tidy_path(self.audio or "").rpartition("/")[0]

    def locate(self, clip: SourceFile) -> AudioLocator:
        return AudioLocator(clip.file, clip.member, self.channel, self.start, self.end, self.pcm, self.track)

    @property
    def is_segment(self) -> bool:
        return self.start is not None or self.end is not None


def read_transcript(file: SourceFile) -> str:
    """Of one clip, which is all that a bad file costs."""
    try:
        return file.read_text(MAX_TRANSCRIPT_BYTES)
    except KospeechError as error:
        raise UnusableUtterance("unreadable transcript", str(error)) from error
