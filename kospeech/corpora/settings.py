"""The settings that say how to read a corpus and how to split it."""

import codecs
import re
from typing import ClassVar, Literal

from pydantic import Field, field_validator

from kospeech.config import PathText, Settings, resolve_path


class Columns(Settings):
    audio: str | None = None
    """The column that names the audio file."""
    text: str | None = None
    """The column that holds the transcript."""
    id: str | None = None
    """The column that holds the utterance's id."""
    speaker: str | None = None
    """The column that names the speaker."""
    split: str | None = None
    """The column that names the split."""
    channel: str | None = None
    """The column that holds the channel, counted from 0."""
    start: str | None = None
    """The column that holds the time at which the utterance starts in its recording."""
    end: str | None = None
    """The column that holds the time at which it ends."""
    duration: str | None = None
    """The column that holds its length."""


class JsonKeys(Settings):
    text: str | None = None
    """The path to the transcript."""
    text_file: str | None = None
    """The path to the name of a file that holds the transcript."""
    audio: str | None = None
    """The path to the name of the audio file. Without it, the clip has the JSON file's own stem."""
    id: str | None = None
    """The path to the utterance's id."""
    speaker: str | None = None
    """The path to the speaker."""
    start: str | None = None
    """The path to the time at which the utterance starts in its recording."""
    end: str | None = None
    """The path to the time at which it ends."""


TimeUnit = Literal["seconds", "milliseconds"]


class CorpusSettings(Settings):
    """How to read a corpus. The defaults detect every known layout."""

    KEYED_ONLY_IF_SET: ClassVar[frozenset[str]] = frozenset(
        {"encoding", "catalogue", "time_unit", "speaker_pattern", "audio_folder", "exclude"}
    )
    """So that the stores which never had these settings keep their keys."""

    layout: str = "auto"
    """The one reader to use. Set it when the same clips are described twice and the wrong description is
    taken."""

    encoding: str | None = None
    """The encoding of the transcripts, such as `utf-8` or `cp949`. Set it for files that are so short that
    they are valid in two encodings."""

    columns: Columns = Columns()
    """The headers of a table or the keys of a manifest, where they are not among the usual names."""
    json_keys: JsonKeys = JsonKeys()
    """Key paths into JSON labels, such as `dataSet.dialogs[].text`, where `[]` marks a list of utterances."""

    time_unit: TimeUnit | None = None
    """The unit of the times that `columns` or `json_keys` name. Null means seconds, unless a header says."""
    catalogue: PathText | None = None
    """A YAML file that describes more sets of JSON labels. Its entries are tried before the built-in ones."""

    speaker_pattern: str | None = None
    """A regular expression that finds the speaker in a clip's path, such as `(sp[0-9]+)/`. The speaker is its
    first group, or else all that it matches. It takes precedence over the labels."""
    exclude: PathText | None = None
    """A file of the ids to leave out, one on each line, such as `kospeech check_labels` writes."""

    audio_folder: str | None = None
    """Clips are taken only from folders of this name. Set it when each clip is there twice."""
    transcript_folder: str | None = None
    """The clips' .txt files are taken only from folders of this name. Set it when two folders disagree."""

    label_vocabulary: str | None = None
    """The vocabulary that KoSpeech's label files were written with, if the source does not hold it."""

    dev_share: float = Field(default=0.05, ge=0, lt=0.5)
    """The share of the training clips to hold out when the corpus has no dev split. With 0, none is drawn."""

    test_share: float = Field(default=0.05, ge=0, lt=0.5)
    """The share of the training clips to hold out when the corpus has no test split. With 0, none is
    drawn."""

    max_held_out: int = Field(default=3000, ge=1)
    """The most clips to aim for in a drawn split. More would slow evaluation and tell little more."""

    split_seed: int = 0
    """The seed for drawing splits. It is separate from `run.seed`, so that runs with different seeds are
    scored on the same clips."""

    @field_validator("speaker_pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"'{pattern}' is not a regular expression: {error}.") from None
        return pattern

    @field_validator("catalogue", "exclude")
    @classmethod
    def _from_any_folder(cls, path: str | None) -> str | None:
        return path and str(resolve_path(path))

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        if encoding is None:
            return None
        try:
            "".encode(name := codecs.lookup(encoding).name)
        except (LookupError, ValueError):
            raise ValueError(f"'{encoding}' is not an encoding. Write one such as utf-8 or cp949.") from None
        return "cp949" if name == "euc_kr" else name  # Files that are called EUC-KR mostly use its superset.
