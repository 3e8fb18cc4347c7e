"""Help with labels of an unknown shape: what they hold, and the settings that would read them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from kospeech.audio.io.reading import AUDIO_SUFFIXES
from kospeech.corpora.readers.columns import LIKE_A_TIME
from kospeech.corpora.source import Source
from kospeech.files.json_files import as_text
from kospeech.files.names import suffix_of
from kospeech.files.tree import SourceFile

SAMPLES, SHOWN_KEYS, SHOWN_CHARACTERS = 50, 40, 40
LONGEST_UTTERANCE_SECONDS = 120

_TIME = re.compile(r"[0-9][0-9:.,]*")
_START = re.compile(r"start|begin|onset|from|시작|(?<![a-z])(?:st|t0|in)(?![a-z])", re.IGNORECASE)
_END = re.compile(r"end|stop|종료|끝|(?<![a-z])(?:et|t1|to|out)(?![a-z])", re.IGNORECASE)
_SPEAKER = re.compile(r"speaker|spk|talker|recorder|화자|녹음자", re.IGNORECASE)


def describe_shape(document: SourceFile, content: Any, section: str, source: Source) -> str:
    """Empty if no field holds Korean. `section` is the one of the `data` settings that names its keys.

    For `columns`, the `content` is a list of records.
    """
    values: dict[str, list[str]] = defaultdict(list)
    for path, cell in _leaves(content, ""):
        values[path.removeprefix("[].") if section == "columns" else path].append(cell)
    values = {key: list(filter(None, cells[:SAMPLES])) for key, cells in values.items() if key}
    korean = {key: count for key, cells in values.items() if (count := sum(map(_korean_words, cells)))}
    if not korean:
        return ""
    texts = sorted(korean, key=lambda key: ("[]" not in key, -korean[key]))
    proposal = _proposal(values, texts[0], source)
    settings = [f"data.{section}.{field}={key}" for field, key in proposal.items()]
    if _are_milliseconds(values, proposal):
        settings.append("data.time_unit=milliseconds")
    keys = [f"\n  {key}: {next(iter(cells), '')[:SHOWN_CHARACTERS]!r}" for key, cells in values.items()]
    more = f"\n  and {len(keys) - SHOWN_KEYS:,} more" if len(keys) > SHOWN_KEYS else ""
    others = f" Korean is also in {', '.join(texts[1:4])}." if texts[1:] else ""
    return (
        f"{document} is in no known shape, and was not read. It holds:{''.join(keys[:SHOWN_KEYS])}{more}\n"
        f"These settings may read it: {shlex.join(settings)}\nCheck them against the values above.{others}"
    )


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    """Some of the values at each key path."""
    if isinstance(value, dict):
        for key, inner in islice(value.items(), 10 * SHOWN_KEYS):
            yield from _leaves(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value[:SAMPLES]:
            yield from _leaves(inner, f"{path}[]")
    else:
        yield path, as_text(value)


def _proposal(values: Mapping[str, list[str]], text: str, source: Source) -> dict[str, str]:
    items = text.rpartition("[]")[0]
    # What lies in another list cannot describe these utterances. What lies in theirs comes first.
    keys = [key for key in values if values[key] and key != text and key.rpartition("[]")[0] in ("", items)]
    keys.sort(key=lambda key: "[]" not in key)
    times = [key for key in keys if LIKE_A_TIME.search(key) and all(map(_TIME.fullmatch, values[key]))]
    candidates = {
        "audio": [key for key in keys if _names_a_clip(values[key][0], source)],
        "start": [key for key in times if _START.search(key.rpartition(".")[2])],
        "end": [key for key in times if _END.search(key.rpartition(".")[2])],
        "speaker": [key for key in keys if _SPEAKER.search(key.rpartition(".")[2])],
    }
    return {"text": text} | {field: found[0] for field, found in candidates.items() if found}


def _korean_words(cell: str) -> int:
    return 0 if suffix_of(cell) in AUDIO_SUFFIXES else len(re.findall("[가-힣]+", cell))


def _names_a_clip(cell: str, source: Source) -> bool:
    return suffix_of(cell) in AUDIO_SUFFIXES or source.names_clip(cell)


def _are_milliseconds(values: Mapping[str, list[str]], proposal: Mapping[str, str]) -> bool:
    times = [values[proposal[field]][0] for field in ("start", "end") if field in proposal]
    if len(times) < 2 or not all(time.isdecimal() and len(time) < 12 for time in times):
        return False
    return int(times[1]) - int(times[0]) > LONGEST_UTTERANCE_SECONDS
