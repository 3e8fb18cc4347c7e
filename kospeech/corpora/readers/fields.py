"""From a record's fields, as text, to a transcript: shared by tables, manifests and JSON labels."""

import re
import unicodedata
from collections.abc import Mapping

from kospeech.corpora.records import Transcript
from kospeech.corpora.splits import split_of_cell
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import Entry

_CLOCK = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{0,9}\.?\d+(?:[eE][-+]?\d{1,2})?)\.?")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_KEYWORD_FIELDS = ("split", "channel", "start", "end", "duration")  # They may be typed full-width.
_CHANNEL_NAMES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}


def transcript_from(
    document: Entry, line: int | None, fields: Mapping[str, str], split: str | None = None
) -> Transcript:
    """`fields` has the keys of `Columns`. A duration without a start only describes the clip."""
    plain = {key: unicodedata.normalize("NFKC", fields.get(key, "")) for key in _KEYWORD_FIELDS}
    transcript = Transcript(
        document,
        audio=fields.get("audio"),
        text=fields.get("text", ""),
        line=line,
        id=fields.get("id") or None,
        split=split_of_cell(plain["split"]) or split,
        speaker=fields.get("speaker") or None,
    )
    try:
        transcript.channel = _channel(plain["channel"])
        transcript.start = _seconds(plain["start"])
        transcript.end = _seconds(plain["end"])
        if transcript.start is not None and transcript.end is None:
            duration = _seconds(plain["duration"])
            transcript.end = None if duration is None else round(transcript.start + duration, 6)
        if "start" in fields and transcript.start is None and transcript.end is not None:
            raise UnusableUtterance("bad time", "it has an end but no start")
    except UnusableUtterance as problem:
        transcript.problem = problem
    return transcript


def _seconds(cell: str) -> float | None:
    """Seconds, with a decimal point or comma, or a clock time such as 1:02:03.5."""
    if not cell:
        return None
    match = _CLOCK.fullmatch(cell.replace(",", "."))
    if match is None or _COULD_BE_THOUSANDS.fullmatch(cell):
        raise UnusableUtterance("bad time", f"write '{cell}' in seconds, as in 62.5, or as 0:01:02.5")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return 3600 * hours + 60 * minutes + seconds


def _channel(cell: str) -> int | None:
    if not cell:
        return None
    if number := re.fullmatch(r"(\d{1,2})(?:\.0*)?", cell):
        return int(number[1])
    if cell.lower() not in _CHANNEL_NAMES:
        raise UnusableUtterance("no such channel", f"write '{cell}' as a number from 0, or as A or B")
    return _CHANNEL_NAMES[cell.lower()]
