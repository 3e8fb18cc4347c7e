"""From a record's fields, as text, to a transcript: shared by tables, manifests and JSON labels."""

import re
import sys
import unicodedata
from collections.abc import Collection, Mapping

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.splits import split_of_cell
from kospeech.errors import UnusableUtterance
from kospeech.files.tables import is_blank
from kospeech.files.tree import SourceFile
from kospeech.files.workbooks import Formatted, Merged

_CLOCK = re.compile(r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d{0,9}\.?\d+(?:[eE][-+]?\d{1,2})?)\.?")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3}){1,2}\.\d+")
_MILLISECONDS = re.compile(r"\d{1,12}(?:,\d{3}){0,3}(?:\.\d*)?(?:[eE]\+?\d{1,2})?")
_KEYWORD_FIELDS = ("split", "channel", "start", "end", "duration")  # They may be typed full-width.
_CHANNEL_NAMES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}


def transcript_from(
    document: SourceFile,
    line: int | None,
    fields: Mapping[str, str],
    in_milliseconds: Collection[str] = (),
    split: str | None = None,
) -> TranscriptRecord:
    """`fields` has the keys of `Columns`. A duration without a start only describes the clip."""
    plain = {key: unicodedata.normalize("NFKC", fields.get(key, "")) for key in _KEYWORD_FIELDS}
    # An error in a time, such as #REF!, must not pass for a row that has none.
    plain = {
        key: "" if is_blank(cell) and (key == "split" or cell[:1] != "#") else cell
        for key, cell in plain.items()
    }
    audio, name, speaker = (_as_name(fields.get(key, "")) for key in ("audio", "id", "speaker"))
    transcript = TranscriptRecord.in_list(document, line, audio, str(text := fields.get("text", "")))
    transcript.id, transcript.speaker = name or None, sys.intern(speaker) or None
    transcript.split = split_of_cell(plain["split"]) or split or transcript.split

    def seconds(key: str) -> float | None:
        if key in in_milliseconds and _MILLISECONDS.fullmatch(plain[key]):
            return float(plain[key].replace(",", "")) / 1000
        return _seconds(plain[key])

    try:
        transcript.channel = _channel(plain["channel"])
        transcript.start, transcript.end = seconds("start"), seconds("end")
        if transcript.start is not None and transcript.end is None:
            duration = seconds("duration")
            transcript.end = None if duration is None else round(transcript.start + duration, 6)
    except UnusableUtterance as problem:
        return transcript.rejected(problem.reason, problem.detail)
    if isinstance(text, Merged) and transcript.is_segment:
        return transcript.rejected("missing transcript", "its text is merged with that of another segment")
    if isinstance(text, Formatted):
        detail = (
            f"the sheet stores {text}, and may show something else; format the cell as text, and retype it"
        )
        return transcript.rejected("text stored as a date or number", detail)
    if "start" in fields and transcript.start is None and transcript.end is not None:
        return transcript.rejected("bad time", "it has an end but no start")
    return transcript


def _as_name(cell: str) -> str:
    return "" if is_blank(cell) else str(cell)


def _seconds(cell: str) -> float | None:
    """Seconds, with a decimal point or comma, or a clock time such as 1:02:03.5."""
    if not cell:
        return None
    if _THOUSANDS.fullmatch(cell):
        return float(cell.replace(",", ""))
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
