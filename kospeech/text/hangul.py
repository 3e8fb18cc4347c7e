"""Hangul syllables and the jamo, or letters, that they are made of."""

import re
import unicodedata
from itertools import product

INITIALS = "".join(map(chr, range(0x1100, 0x1113)))
MEDIALS = "".join(map(chr, range(0x1161, 0x1176)))
FINALS = "".join(map(chr, range(0x11A8, 0x11C3)))

# Unicode lists the 11,172 syllables in the order of their jamo.
_SPELLINGS = dict(enumerate(map("".join, product(INITIALS, MEDIALS, ["", *FINALS])), start=ord("가")))
_SYLLABLE_OR_STRAY_JAMO = re.compile(f"([{INITIALS}][{MEDIALS}][{FINALS}]?)|[\u1100-\u11ff]")


def is_syllable(character: str) -> bool:
    """Whether `character` is one composed syllable, 가 to 힣."""
    return len(character) == 1 and "가" <= character <= "힣"


def has_hangul(text: str) -> bool:
    return re.search("[가-힣]", text) is not None


def to_jamo(text: str) -> str:
    """Spell each syllable in conjoining jamo. Unlike NFD, this leaves every other character whole."""
    return text.translate(_SPELLINGS)


def from_jamo(text: str) -> str:
    """Compose conjoining jamo into syllables, dropping those that form none, as a model may emit them."""
    return _SYLLABLE_OR_STRAY_JAMO.sub(lambda match: unicodedata.normalize("NFC", match[1] or ""), text)


def letters(syllable: str) -> tuple[str, str, str]:
    """The initial, medial and final as letters that display alone: 값 is ㄱ, ㅏ, ㅄ, and 가 is ㄱ, ㅏ, ""."""
    if not is_syllable(syllable):
        raise ValueError(f"{syllable!r} is not one Hangul syllable.")
    initial, medial, *final = map(_letter, to_jamo(syllable))
    return initial, medial, "".join(final)


def as_letters(text: str) -> str:
    """Write each conjoining jamo as the letter that displays alone."""
    return "".join(_letter(jamo) if jamo in INITIALS + MEDIALS + FINALS else jamo for jamo in text)


def _letter(jamo: str) -> str:
    """HANGUL JONGSEONG KIYEOK and HANGUL CHOSEONG KIYEOK both display as HANGUL LETTER KIYEOK."""
    return unicodedata.lookup(f"HANGUL LETTER {unicodedata.name(jamo).split()[-1]}")
