"""What was said in captions: each line once where they roll, and without the speakers' names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from kospeech.files.subtitles import Cue

_FLASH_SECONDS = 0.05
"""YouTube scrolls with a cue of 10 ms that only repeats a line."""
_PAUSE_SECONDS = 0.5
_PREFIX = re.compile(
    r"""
    [-–>\s]*+ \[?
    (?P<name> [^\W_] [^:：\[\]()?!]{0,39}+ (?: \([^():]{0,40}+\) [^:：\[\]()?!]{0,20}+ )? )
    \]? \s*+ (?: (?<!\d)[:：] | [:：](?!\d) ) (?!//) \s*+
    """,
    re.VERBOSE,
)
PLACEHOLDER = re.compile(
    r"(?i:speaker|spk|participant|guest|화자|발화자|참석자|참가자|발표자)[ _-]?(?:\d+|[A-Z])"
)
"""Such a name stands for another person in each recording."""
_ROLE = re.compile(rf"{PLACEHOLDER.pattern}|진행자|사회자|상담원|상담사|앵커|내레이션")
_SURNAMES = "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나"
# Of the words that end in 은, only one that has a surname and three syllables is taken for a name.
_IN_A_SENTENCE = re.compile(
    r"(?:[는를죠]|[가-힣]을|니다|[어아에예세해네]요|[이있없했한된]다|[가-힣]{2}의(?= ))(?!\S)"
    rf"|(?<!\S)(?![{_SURNAMES}][가-힣]은)\S\S+은(?!\S)"
)
_HEADING = re.compile(
    r"(?:^| )(?:주의|경고|참고|결론|요약|제목|주제|안건|공지|안내|사항|준비물|이유|목표|방법|정답|문제"
    r"|예|예시|시간|장소|날짜|일시|주소|비율|결과|가지|하나|둘|셋|[첫둘셋넷]째|번째)$|^\d+[번장부]?$"
)
_MOST_WORDS = 4


def unroll(cues: Sequence[Cue]) -> list[Cue]:
    """Rolling captions keep a line while the next is said. People repeat too, so most cues must roll."""
    steps = [(before, cue) for before, cue in pairwise(cues) if _follows_at_once(before, cue)]
    rolled = sum(_rolls(*step) for step in steps)
    return _without_repeats(cues) if rolled and 2 * rolled >= len(steps) else list(cues)


def end_at_next(cues: Sequence[Cue]) -> list[Cue]:
    """Another way to roll is a cue for each line, which stays while the next one is said."""
    lingering = [_lingers(*step) for step in pairwise(cues)]
    if 2 * sum(lingering) <= len(lingering):
        return list(cues)
    ends = (after.start if _lingers(cue, after) else cue.end for cue, after in pairwise(cues))
    return [*(cue._replace(end=end) for cue, end in zip(cues, ends, strict=False)), cues[-1]]


def _without_repeats(cues: Sequence[Cue]) -> list[Cue]:
    kept = [cues[0]]
    for before, cue in pairwise(cues):
        rest, lines = _new_text(before, cue)
        is_at_once = _follows_at_once(before, cue)
        if not lines and not is_at_once:
            kept.append(cue)
        elif rest:  # A line that grows word by word is one clip, and so is a cue that also begins another.
            kept[-1] = kept[-1]._replace(end=cue.end, text="\n".join([kept[-1].text + rest, *lines]))
        elif lines:
            kept.append(cue._replace(text="\n".join(lines)))
        elif _is_flash(cue):
            kept[-1] = kept[-1]._replace(end=cue.end)
    return kept


def _new_text(before: Cue, cue: Cue) -> tuple[str, list[str]]:
    """What `cue` adds to the last line of the cue `before`, and its new lines."""
    old, new = before.lines, cue.lines
    # A line that is said twice stands twice, so the reading that leaves a new line is tried first.
    for count in (*range(len(new) - 1, 0, -1), len(new)):
        *whole, last = new[:count]
        if count <= len(old) and whole == old[-count:-1] and f"{last} ".startswith(f"{old[-1]} "):
            return last.removeprefix(old[-1]), new[count:]
    return "", new


def _rolls(before: Cue, cue: Cue) -> bool:
    rest, lines = _new_text(before, cue)
    if rest:  # After `네`, the cue `네 맞아요` is more likely an answer than a line that grows.
        return len(before.lines[-1]) > 1 and cue.start - (before.end or 0) < _FLASH_SECONDS
    return lines != cue.lines and (bool(lines) or _is_flash(cue) or len(before.lines) > len(cue.lines))


def _follows_at_once(before: Cue, cue: Cue) -> bool:
    return before.end is not None and cue.start - before.end < _PAUSE_SECONDS


def _is_flash(cue: Cue) -> bool:
    return cue.end is not None and cue.end - cue.start < _FLASH_SECONDS


def _lingers(cue: Cue, after: Cue) -> bool:
    return cue.voice == after.voice and cue.start < after.start < (cue.end or 0) <= (after.end or 0)


def take_names(cues: Sequence[Cue]) -> list[Cue]:
    """Move the names from the text to the `voice`. A cue with two speakers has none."""
    counts = Counter(
        match["name"].strip() for cue in cues for match in map(_PREFIX.match, cue.lines) if match
    )
    names = {name for name in counts if may_be_name(name)}
    is_sure = any(counts[name] > 1 or _ROLE.fullmatch(name) for name in names)
    is_usual = sum(counts[name] for name in names) > max(1, 2 * len(cues) / 3)
    names = (names if is_sure or is_usual else set()) | {cue.voice for cue in cues if cue.voice}
    taken, speaker = [], None
    # A file that opens with a name may give one only where the speaker changes.
    names_turns = bool(cues) and _split(cues[0].lines[0], names)[0] is not None
    for cue in cues:
        named, lines = zip(*(_split(line, names) for line in cue.lines), strict=True)
        voices = [*filter(None, [cue.voice or named[0] or speaker, *named])]
        speaker = voices[-1] if voices and names_turns else None
        taken.append(cue._replace(text="\n".join(lines), voice=voices[0] if len(set(voices)) == 1 else None))
    return taken


def _split(line: str, names: set[str]) -> tuple[str | None, str]:
    match = _PREFIX.match(line)
    return (name, line[match.end() :]) if match and (name := match["name"].strip()) in names else (None, line)


def may_be_name(prefix: str) -> bool:
    words = prefix.partition("(")[0].strip()
    is_other = _IN_A_SENTENCE.search(words) or _HEADING.search(words) or len(words.split()) > _MOST_WORDS
    return bool(_ROLE.fullmatch(words)) or not is_other
