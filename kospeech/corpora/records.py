"""What a reader finds, and what a corpus is made of."""

from dataclasses import dataclass, field

from kospeech.audio.locator import AudioLocator
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import Entry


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


@dataclass(frozen=True, slots=True)
class Rejection:
    """An utterance that is left out. `reason` is a short fixed phrase, and `detail` is about this one."""

    id: str
    file: str
    reason: str
    detail: str = ""
    split: str | None = None


@dataclass
class Corpus:
    """`layouts` names the readers that found utterances, and `notes` are sentences for the user."""

    utterances: list[Utterance] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Transcript:
    """What a `document` says about one utterance, before its clip has been looked for.

    `audio` is the path as written there, however stale; None stands for the document's own name.
    `text` may be a file that holds the text, which is read only if no earlier reader had the clip.
    A transcript with a `problem` becomes a rejection.
    """

    document: Entry
    audio: str | None = None
    text: str | Entry = ""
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

    @property
    def origin(self) -> str:
        return str(self.document) if self.line is None else f"{self.document}, line {self.line}"

    @property
    def is_segment(self) -> bool:
        return self.start is not None or self.end is not None
