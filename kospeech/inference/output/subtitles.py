"""Subtitles that can be read: cut at pauses, into cues of a few seconds and two short lines."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from kospeech.inference.transcript import Segment, Word, label

MAX_SECONDS = 7.0
LINE_CHARACTERS = 20
PAUSE_SECONDS = 1.0
"""No cue stays through a longer one."""
LINGER_SECONDS = 0.5
"""How long a cue stays after its last word, unless the next is due."""

SUBTITLES = "srt", "vtt"

_SRT_MARKUP = re.compile(r"<(?=/?[A-Za-z])|\{(?=\\)|\\(?=[A-Za-z])|--(?=>)|&(?=#?\w+;)")


class Cue(NamedTuple):
    start: float
    end: float
    lines: list[str]


def as_subtitles(segments: Sequence[Segment], form: str) -> str:
    """The text of a file in one of `SUBTITLES`."""
    import pysubs2

    file = pysubs2.SSAFile()
    for start, end, lines in cues(segments):
        text = "\n".join(_escaped(line, form) for line in lines)
        file.append(pysubs2.SSAEvent(round(start * 1000), round(end * 1000), text))
    return file.to_string(form, keep_ssa_tags=True)


def _escaped(line: str, form: str) -> str:
    """Of what a player would take for markup, and of the backslashes that pysubs2 would."""
    if form == "vtt":
        return html.escape(line, quote=False).replace("\\", "&#92;")
    return _SRT_MARKUP.sub("\\g<0>\u2060", line)  # SRT has no escapes, so an invisible joiner breaks it up.


def cues(segments: Sequence[Segment]) -> list[Cue]:
    """In order of time. Only those of different channels overlap."""
    found = []
    for segment in sorted(segments, key=lambda one: one.channel or 0):
        groups = list(_cut(_words_of(segment), prefix := label(segment.channel)))
        dues = [*(words[0].start for words in groups[1:]), segment.end]
        for words, due in zip(groups, dues, strict=False):
            start = words[0].start
            end = min(words[-1].end + LINGER_SECONDS, due, start + MAX_SECONDS)
            found.append(Cue(start, max(end, start + 0.001), _lines(words, prefix)))
    return sorted(found, key=lambda cue: cue.start)


def _words_of(segment: Segment) -> list[Word]:
    """Those with no times share the segment's, and one that is too long for a line is divided."""
    whole = segment.words or [Word(segment.text, segment.start, segment.end, segment.confidence)]
    words = []
    for word in whole:
        pieces = [piece for one in word.text.split() for piece in textwrap.wrap(one, LINE_CHARACTERS)]
        ends = list(accumulate(map(len, pieces), initial=0))
        times = [word.start + (word.end - word.start) * end / max(ends[-1], 1) for end in ends]
        for piece, (start, end) in zip(pieces, pairwise(times), strict=True):
            words.append(replace(word, text=piece, start=start, end=end))
    return words


def _cut(words: list[Word], prefix: str) -> Iterator[list[Word]]:
    """Halve at the best place, until every part is fit to be a cue."""
    gaps = [after.start - before.end for before, after in pairwise(words)]
    if not gaps or (
        max(gaps) < PAUSE_SECONDS
        and words[-1].end - words[0].start <= MAX_SECONDS
        and max(map(len, _lines(words, prefix))) <= LINE_CHARACTERS
    ):
        yield from [words] if words else []
        return

    def merit(place: int) -> float:
        mark = words[place - 1].text[-1]
        return gaps[place - 1] + 0.5 * (mark in ".?!") + 0.2 * (mark == ",") - abs(place / len(words) - 0.5)

    place = max(range(1, len(words)), key=merit)
    yield from _cut(words[:place], prefix)
    yield from _cut(words[place:], prefix)


def _lines(words: list[Word], prefix: str) -> list[str]:
    """One line if that is short enough, and otherwise the two that are most alike in length."""
    texts = [prefix + words[0].text, *(word.text for word in words[1:])]
    if len(line := " ".join(texts)) <= LINE_CHARACTERS or len(texts) == 1:
        return [line]
    halves = ([" ".join(texts[:place]), " ".join(texts[place:])] for place in range(1, len(texts)))
    return min(halves, key=lambda lines: max(map(len, lines)))
