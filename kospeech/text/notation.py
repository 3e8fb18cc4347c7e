"""From the notation of KsponSpeech and the newer AI Hub sets to the words that were said.

`docs/reference/transcripts.md` lists the forms. Each pattern takes linear time, whatever the text holds.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import ClassVar, Literal, Self

from kospeech.config import Settings
from kospeech.errors import UnusableUtterance

Notation = Literal["spelling", "pronunciation", "plain"]
PairOrder = Literal["spelling_first", "pronunciation_first"]


class NotationSettings(Settings):
    """How transcripts are read."""

    notation: Literal["auto", Notation] = "auto"
    """The side of a pair such as `(3시)/(세 시)` to keep. `plain` is for ordinary writing, in which brackets
    and signs are not marks. `auto` is `spelling` for a source that has AI Hub's marks, and `plain` for any
    other."""
    pair_order: Literal["auto", PairOrder] = "auto"
    """Which side the corpus writes first. `auto` goes by the digits in the pairs of each source."""
    keep_punctuation: bool = False
    """Whether `. , ? !` are kept, so that a model learns to write them."""

    keeps_quotes: ClassVar[bool] = False

    @property
    def side(self) -> Notation:
        """The `notation` of a text for which nothing else has been decided."""
        return "spelling" if self.notation == "auto" else self.notation

    @property
    def order(self) -> PairOrder:
        """The `pair_order` of a text for which nothing else has been decided."""
        return "spelling_first" if self.pair_order == "auto" else self.pair_order

    def without_auto(self) -> Self:
        return self.model_copy(update={"notation": self.side, "pair_order": self.order})

    def for_plain_text(self) -> Self:
        return self.model_copy(update={"notation": "plain"})


class PublishedNotation(NotationSettings):
    """How the published scoring rules read a text. They count quotation marks."""

    keeps_quotes = True


_SPELLING, _PLAIN = NotationSettings(), NotationSettings(notation="plain")

_INVISIBLE = re.compile(r"[\x00-\x08\x7f\xad\u200b-\u200f\u2060\ufeff]")
_WIDE_FORMS = dict(zip("．。，？！（）／…", [*"..,?!()/", "..."], strict=True))
_WIDE = re.compile(f"[{''.join(_WIDE_FORMS)}]")

_EVENT = re.compile("@(?:웃음|목청|박수|노래)")
# After a Latin letter these signs belong to a word: R&B, C#, an e-mail address.
_HIDDEN = re.compile(r"[&#](?<![A-Za-z].)@?[\w-]++[&#]|@(?:[가-힣]|(?<![A-Za-z0-9]@)[A-Za-z])\w*")
# These are what dialect and meeting sets add.
_BRACED = re.compile(r"\{[^{}]*+\}")
_NOT_MADE_OUT = re.compile(r"\(\([\sxX]*+\)\)")
_GUESS = re.compile(r"\(\(([^()]++)\)\)")
_TERM = re.compile(r"(?<=\()@(?!(?:이름|상호명?|주소|소속|\w{0,6}번호)\d*+\))")
_IDIOM = re.compile(r"\(([^()]*+)\)\s?/\s?\((?i:idiom)\)")
_BROKEN_OFF = re.compile(r"(?<!\S)-([가-힣]++)-")
_DRAWN_OUT = re.compile(r"(?<=[가-힣])~++(?!\w)")
_QUOTE = re.compile(r"""["“”„「」『』]|(?<![A-Za-z])['‘’]|['‘’](?![A-Za-z])""")
# A Latin letter on either side makes it part of a word (pc/, O/X), unless that letter is the next tag.
_SOUND_TAG = re.compile(r"(?<![A-Za-z0-9])([blonuBLONU])/(?![A-Za-z](?!/))")
_SPAN_TAG = re.compile(r"\((?:NO|SN|FP|SP):((?:[^()]++|\([^()]*+\))*+)\)")
_PAIR_OR_NOISE = re.compile(
    r"""
    /\((?i:noise|bgm)\)
    | \( (?P<first>[^()]*+) \)
      (?: [\s.,?!*+]*+ / [\s.,?!*+/]*+     # a slash, perhaps among stray marks
        | [.,?!*+]*+ (?!\([^()]*+\)/\()    # or none, unless the next bracket opens a pair of its own
      )
      \( (?P<second>[^()]*+) \) (?P<repeated>\+)?
    """,
    re.VERBOSE,
)
_HALF_PAIR = re.compile(r"/\(|\)/\w")
_BRACKET = re.compile(r"[()]")
_WORD_MARK = re.compile(r"(?P<literal>(?<=[A-Za-z0-9])[/+*](?=[A-Za-z0-9])|(?<=[A-Za-z])\+\+)|[/+*]")
_PUNCTUATION = re.compile(
    r"(?P<in_number>(?<=\d)[.,](?=\d))|(?P<between_numbers>(?<=\d)[.,?!]++(?=\d))|[.,?!]+"
)
_SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,?!]++(?!\S))")
_SURE_SIGN = re.compile(
    r"""
    \)\s?/\s?\( | [가-힣]/\([가-힣] | /\((?:noise|bgm)\) | \((?:NO|SN|FP|SP): | \(\([\s가-힣xX]*+\)\)
    | (?<![^\s.,?!])[blonu]/(?![A-Za-z0-9]) | (?<!\S)[어아음그저뭐]/(?!\S) | (?<!\S)([가-힣])[가-힣]?\+\ ?\1
    | @(?:웃음|목청|박수|노래|이름\d*+|상호명?\d*+)(?!\w) | &[a-z-]{4,30}+\d*+& | \#@?(?:이름|주소|소속)\d*+\#
    | \((?=[^()]*?\d)[^()]*+\)\([가-힣\s]++\) | \([가-힣\s]++\)\((?=[^()]*?\d)[^()]*+\)
    | \{(?:laughing|clearing|singing|applauding)\}
    """,
    re.VERBOSE,
)
_NO_ACCIDENT = 3
"""So many transcripts with a sure sign."""
_ANY_MARK = re.compile(r"[(){}/@&#（）／]")
_DIGIT = re.compile(r"\d")
_WORD_CHARACTER = re.compile(r"\w")
_MARKS = frozenset('()[]{}<>/\\+*@&#|~^_=:;"`\ufffd')


def normalize(raw: str, settings: NotationSettings, unintelligible: str = "") -> str:
    """The words of a transcript, one space apart, with `unintelligible` standing for each `u/`.

    Raises `UnusableUtterance` when the result would not be what the audio says.
    """
    if settings.notation == "plain":
        text = strip_notation(raw, settings)
    else:
        text = _read_tags(raw, unintelligible)
        if hidden := _HIDDEN.search(text):
            raise UnusableUtterance("words hidden for privacy", hidden[0][:80])
        if _NOT_MADE_OUT.search(text):
            raise UnusableUtterance("words that nobody could make out", raw[:200])
        text = _choose_sides(text, settings)
        if _HALF_PAIR.search(text) or not _is_balanced(text):
            raise UnusableUtterance("broken brackets", raw[:200])
        text = _remove_marks(text, settings)
    if not _WORD_CHARACTER.search(text):
        raise UnusableUtterance("empty transcript", raw[:200])
    return text


def strip_notation(raw: str, settings: NotationSettings, unintelligible: str = "") -> str:
    """As `normalize`, but refusing nothing: for a recogniser's output, which is scored whatever it holds."""
    if settings.notation == "plain":
        return _punctuate(_tidy(raw), settings)
    return _remove_marks(_choose_sides(_read_tags(raw, unintelligible), settings), settings)


def with_both_sides(raw: str, settings: NotationSettings) -> list[tuple[str, ...]]:
    """The text in parts, each with the ways to write it. A pair has its spelling first."""
    if settings.notation == "plain":
        return [(strip_notation(raw, settings),)]
    sides = ("first", "second")[:: 1 if settings.order == "spelling_first" else -1]

    def both(match: re.Match[str]) -> str:  # `_tidy` has left none of these control characters in the text.
        if match["first"] is None:
            return " "
        return "\1{}\2{}\1".format(*(match[side].strip() for side in sides)) + " " * bool(match["repeated"])

    text = _remove_marks(_PAIR_OR_NOISE.sub(both, _read_tags(raw, "")), settings)
    return [tuple(part.split("\2")) for part in text.split("\1") if part]


def in_notation(raw: str, written: NotationSettings, wanted: NotationSettings) -> str:
    """A transcript of one set, rewritten so that the settings of a whole corpus read it as it was meant."""
    if written.notation == "plain":
        return raw if wanted.notation == "plain" else " ".join(_ANY_MARK.sub(" ", raw).split())
    if wanted.notation == "plain":
        return normalize(raw, written.model_copy(update={"keep_punctuation": True}))
    if written.order == wanted.order:
        return raw

    def swapped(pair: re.Match[str]) -> str:
        if pair["first"] is None or _IDIOM.match(pair[0]) or _SPAN_TAG.search(pair[0]):
            return pair[0]
        return f"({pair['second']})/({pair['first']}){pair['repeated'] or ''}"

    return _PAIR_OR_NOISE.sub(swapped, raw)


def shows_notation(raw: str) -> bool:
    """Whether `raw` has a pair, a tag or a mark that ordinary writing would not have."""
    return _SURE_SIGN.search(raw) is not None


def is_in_notation(transcripts: Sequence[str]) -> bool:
    """Whether these are in AI Hub's notation. A stray sign among much ordinary writing does not count."""
    sure = sum(map(shows_notation, transcripts))
    if not sure or (100 if sure >= _NO_ACCIDENT else 10) * sure >= len(transcripts):
        return sure > 0
    return (4 if sure >= _NO_ACCIDENT else 1) * sure >= sum(map(is_altered_by_notation, transcripts))


def is_altered_by_notation(raw: str) -> bool:
    """Whether reading `raw` as notation takes more than its punctuation away."""
    if _MARKS.isdisjoint(_tidy(raw)):
        return False
    return bool(_HIDDEN.search(raw)) or strip_notation(raw, _SPELLING) != strip_notation(raw, _PLAIN)


def leftover_marks(text: str) -> set[str]:
    """The characters of normalised `text` that may be a notation we do not know."""
    return set(_MARKS.intersection(text))


def guess_pair_order(transcripts: Iterable[str], least_share: float = 0.0) -> PairOrder | None:
    """The order that most pairs show by their digits, which only a spelling holds.

    It is None unless they lead by more than `least_share` of all the pairs.
    """
    votes = [
        bool(_DIGIT.search(first)) - bool(_DIGIT.search(second))
        for raw in transcripts
        if "(" in raw
        for first, second, _ in _PAIR_OR_NOISE.findall(_read_tags(raw, ""))
        if first
    ]
    if abs(lead := sum(votes)) <= least_share * len(votes):
        return None
    return "spelling_first" if lead > 0 else "pronunciation_first"


def _tidy(raw: str) -> str:
    return _WIDE.sub(lambda wide: _WIDE_FORMS[wide[0]], unicodedata.normalize("NFC", _INVISIBLE.sub("", raw)))


def _read_tags(raw: str, unintelligible: str) -> str:
    text = _BRACED.sub(" ", _EVENT.sub(" ", _tidy(raw)))
    if "(" in text:
        text = _GUESS.sub(lambda guess: guess[0] if _NOT_MADE_OUT.match(guess[0]) else guess[1], text)
        text = _IDIOM.sub(r"\1", _TERM.sub("", text))
    text = _SOUND_TAG.sub(lambda tag: f" {unintelligible} " if tag[1] in "uU" else " ", text)
    return _unwrap_spans(text)


def _unwrap_spans(text: str) -> str:
    return _SPAN_TAG.sub(lambda span: _unwrap_spans(span[1]), text)


def _choose_sides(text: str, settings: NotationSettings) -> str:
    side = "first" if settings.order.startswith(settings.side) else "second"

    def choose(match: re.Match[str]) -> str:
        if match[side] is None:
            return " "
        return match[side].strip() + (" " if match["repeated"] else "")

    return _PAIR_OR_NOISE.sub(choose, text) if "(" in text else text


def _is_balanced(text: str) -> bool:
    depths = [0, *accumulate(1 if bracket == "(" else -1 for bracket in _BRACKET.findall(text))]
    return min(depths) == depths[-1] == 0


def _remove_marks(text: str, settings: NotationSettings) -> str:
    text = _BROKEN_OFF.sub(r"\1 ", _DRAWN_OUT.sub("", _BRACKET.sub("", text)))
    # A filler or a repetition ends its word, but `*` may come before a particle.
    text = _WORD_MARK.sub(lambda mark: mark["literal"] or ("" if mark[0] == "*" else " "), text)
    return _punctuate(text, settings)


def _punctuate(text: str, settings: NotationSettings) -> str:
    text = text if settings.keeps_quotes else _QUOTE.sub("", text)
    if settings.keep_punctuation:
        return _SPACE_BEFORE_PUNCTUATION.sub("", " ".join(text.split())).lstrip(".,?! ")
    text = _PUNCTUATION.sub(lambda mark: mark["in_number"] or (" " if mark["between_numbers"] else ""), text)
    return " ".join(text.split())
