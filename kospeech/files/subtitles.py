"""The cues of SRT, WebVTT and SAMI files."""

import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from kospeech.errors import KospeechError

SUBTITLE_SUFFIXES = ".srt", ".vtt", ".smi", ".sami"
MAX_SUBTITLE_BYTES = 16 << 20
UNSPOKEN = re.compile(r"\[[^\[\]]*\]|(?<!/)\([^()]*\)(?!/)|[♪♬♫<>]|^\s*-(?!\d)", re.MULTILINE)

_VOICE = re.compile(r"<v(?:\.[\w.]+)?\s+([^<>]+)>")
_RUBY_TEXT = re.compile(
    r"<(r[tp])(?:[\s.][^<>]*)?>(?:(?!</?(?:r[btp]|ruby)\b).){0,500}+(?:</\1>)?", re.I | re.S
)
_WORD_TIME = re.compile(r"<[0-9]+:[0-9:.,]+>")
_NOT_A_CUE = re.compile(r"\s*(?:WEBVTT|NOTE|STYLE|REGION)\b")
_TAG = re.compile(r"</?(?i:[bcisuv]|font|lang|ruby|rb|span)(?:[\s.][^<>]*)?>|\{\\[^{}]*\}")


class Cue(NamedTuple):
    start: float
    end: float | None
    text: str
    voice: str | None = None

    @property
    def lines(self) -> list[str]:
        return [" ".join(words) for words in map(str.split, self.text.split("\n")) if words]


def parse_cues(text: str, suffix: str, name: str) -> list[Cue]:
    """Those that show anything, without their markup. Their lines stay apart."""
    import pysubs2

    text = _RUBY_TEXT.sub("", text)  # It glosses a word, and nobody says it.
    if suffix in (".smi", ".sami"):
        (parser := _Sami()).feed(text.replace("<![", "&lt;![").replace("\xa0", " "))
        parser.close()
        return parser.cues()
    text = _WORD_TIME.sub("", text)  # pysubs2 takes any line with two times for the start of a cue.
    if suffix == ".vtt":
        text = "".join(_cue_blocks(text))
    text += (
        "\n\n0\n00:00:00.000 --> 00:00:00.000\n"  # Or a last line that is a number would pass for an index.
    )
    try:
        events = pysubs2.SSAFile.from_string(
            text, suffix[1:], keep_html_tags=True, keep_unknown_html_tags=True
        )
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise KospeechError(f"Cannot read {name} as subtitles ({error}). Save it again.") from None
    if len(events) < (timed := len(re.findall(r"\d\s*-->\s*\d", text))):
        raise KospeechError(
            f"{name}: {timed - len(events)} cue(s) have times that cannot be read. Mend them."
        )
    cues = []
    for event in events:
        shown = html.unescape(_TAG.sub("", event.text.replace("</v>", " "))).replace("\\N", "\n")
        voices = {html.unescape(name).strip() for name in _VOICE.findall(event.text)}
        if shown.strip():
            cues.append(
                Cue(event.start / 1000, event.end / 1000, shown, voices.pop() if len(voices) == 1 else None)
            )
    return cues


def _cue_blocks(text: str) -> Iterator[str]:
    """pysubs2 would add a comment, or the name of a cue, to the cue before it."""
    is_in_cue = False
    for block in re.split(r"\n[ \t]*\n", text):
        if cue := re.search(r"^.*-->(?s:.*)", block, re.MULTILINE):
            is_in_cue = True
            yield f"\n\n{cue[0]}"
        elif is_in_cue := is_in_cue and not _NOT_A_CUE.match(block):
            yield f"\n{block}"  # YouTube begins a cue with a blank line.


class _Sami(HTMLParser):
    """pysubs2 guesses the end of a SAMI cue from its length, and mixes the languages of a file."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: dict[str, dict[int, str]] = {}
        """For each language's class, the text from each millisecond on."""
        self._time: int | None = None
        self._language = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "sync":
            digits = re.match(r"\s*([0-9]{1,9})", dict(attrs).get("start") or "")
            self._time = int(digits[1]) if digits else None
        elif tag == "p":
            self._language = (dict(attrs).get("class") or self._language).lower()
        self.handle_data("\n" if tag in ("br", "p") else "")

    def handle_data(self, data: str) -> None:
        if self._time is not None and data:
            shown = self._shown.setdefault(self._language, {})
            shown[self._time] = shown.get(self._time, "") + data

    def cues(self) -> list[Cue]:
        """Those of the language with the most Hangul. Each lasts until the next, which may be blank."""
        shown = max(
            self._shown.values(),
            key=lambda one: len(re.findall("[가-힣]", "".join(one.values()))),
            default={},
        )
        times = sorted(shown)
        ends = [*(time / 1000 for time in times[1:]), None]
        return [
            Cue(time / 1000, end, shown[time])
            for time, end in zip(times, ends, strict=False)
            if shown[time].strip()
        ]
