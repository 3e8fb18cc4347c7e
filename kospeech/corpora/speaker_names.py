"""The speakers' names that begin the lines of captions, told from other words before a colon."""

import re
from collections import Counter
from collections.abc import Sequence

from kospeech.files.subtitles import Cue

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
