"""What each column of a table, or each key of a manifest, means."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.splits import known_split
from kospeech.errors import KospeechError
from kospeech.files.tables import (
    Aliases,
    header_key,
    is_blank,
    match_headers,
)
from kospeech.text.hangul import has_hangul

LABEL = "label"
_VAGUE = {LABEL, "정답", "발화", "내용"}
"""Headers that stand over classes, numbers and descriptions as often as over transcripts."""
_WORD = re.compile(r"[가-힣]|[^\W\d_]{2}")
_USUAL_HEADERS = {
    "audio": "audio_filepath path file_name audio audio_path audio_file file_path "
    "wav wav_path wav_filename file 파일경로 파일명 파일이름 파일 음성파일 음성파일명 음성경로 "
    "오디오파일 오디오경로 오디오 경로 음성 녹음파일 녹음파일명 녹음파일경로 음성파일경로 오디오파일명 "
    "음원 음원파일 wav_id",
    "text": "text sentence transcription transcript wrd "
    "전사 전사문 전사내용 전사텍스트 문장 텍스트 대본 스크립트 발화내용 발화문 발화 내용 원문 정답 "
    "녹음내용 녹취내용 녹취록 발화문장 발화텍스트 받아쓰기 label",
    "id": "id utterance_id utt_id",
    "speaker": "speaker speaker_id client_id spk spk_id 화자 화자id 화자명 발화자",
    "split": "split subset 분할 데이터구분",
    "channel": "channel 채널",
    "start": "start start_time offset begin begin_time xmin 시작 시작시간 시작시각",
    "end": "end end_time stop stop_time xmax 끝 종료 끝시간 종료시간 종료시각",
    "duration": "duration dur 길이",
}
_MAY_BE_SPLITS = "구분", "용도"
_TIMES = "start", "end", "duration"
_SECONDS = "", "s", "sec", "secs", "second", "seconds", "초"
_MILLISECONDS = "ms", "msec", "millis", "milliseconds", "밀리초"
LIKE_A_TIME = re.compile(
    r"(?i:start|begin|onset|offset|(?<![a-z])(?:end|stop|from|to|in|out|st|et|t[01]|tmin|tmax|time(?:stamp|code)?s?)(?![a-z]))"
    r"|End(?![a-z])|(?<![A-Za-z])end[A-Z]|시작|종료|끝|구간|^시간|타임"
)


class Meanings(NamedTuple):
    positions: dict[str, int]
    in_milliseconds: set[str]
    notes: list[str]


def headers_for(settings: CorpusSettings) -> tuple[Aliases, list[str]]:
    """The headers that each column may have, and the columns that must be there."""
    chosen = {column: [header] for column, header in settings.columns.plain().items() if header}
    usual = {column: headers.split() for column, headers in _USUAL_HEADERS.items() if column not in chosen}
    for column in usual.keys() & _TIMES:
        usual[column] = [header + unit for unit in (*_SECONDS, *_MILLISECONDS) for header in usual[column]]
    return chosen | usual, list(dict.fromkeys(["audio", "text", *chosen]))


def read_header(
    header: Sequence[str], cells_of: Callable[[int], list[str]], settings: CorpusSettings, where: str
) -> Meanings:
    """For a `header` that has the required columns. `cells_of` gives those under one of its positions."""
    aliases, _ = headers_for(settings)
    positions, keys = match_headers(header, aliases), list(map(header_key, header))
    if not settings.columns.text:
        others = set(positions.values()) - {positions["text"]}
        columns = {name: partial(cells_of, at) for at, name in enumerate(header) if at not in others}
        positions["text"] = header.index(_choose_text(columns, set(map(header_key, aliases["text"])), where))
    if "onset" in keys and keys[positions.get("start", 0)] == "offset" and not settings.columns.start:
        positions |= {"start": keys.index("onset"), "end": positions["start"]}
    for at in (at for at, key in enumerate(keys) if key in _MAY_BE_SPLITS):
        if all(map(known_split, set(cells_of(at)))):
            positions.setdefault("split", at)
    milliseconds = {
        time
        for time in positions.keys() & _TIMES
        if keys[positions[time]].endswith(_MILLISECONDS) or settings.time_unit == "milliseconds"
    }
    return Meanings(positions, milliseconds, list(_notes_on_times(header, positions, where)))


def _notes_on_times(header: Sequence[str], positions: dict[str, int], where: str) -> Iterator[str]:
    if "start" in positions and not positions.keys() & {"end", "duration"}:
        yield (
            f"{where}: '{header[positions['start']]}' gives a start, but no column gives an end, so each "
            "utterance runs to the end of its recording. Name one with data.columns.end or "
            "data.columns.duration."
        )
    unused = [name for at, name in enumerate(header) if at not in positions.values()]
    if times := [f"'{name}'" for name in unused if LIKE_A_TIME.search(name)]:
        yield (
            f"{where}: these columns look like times, but are not used: {', '.join(times)}. If they say "
            "where an utterance is in its recording, name them with data.columns.start and data.columns.end."
        )


def _choose_text(columns: Mapping[str, Callable[[], list[str]]], usual: Collection[str], where: str) -> str:
    """Of `columns`, which give their cells by header, the transcript's. Some header must be a `usual` one."""
    rivals = {
        header: ["" if is_blank(cell) else cell for cell in cells()]
        for header, cells in columns.items()
        if header_key(header) in usual
    }
    chosen, *others = _likely(rivals)
    doubts = [header for header in others if rivals[header] != rivals[chosen]]
    if header_key(chosen) in _VAGUE and _are_classes(rivals[chosen]):
        doubts += [
            header for header in columns if header not in rivals and not _are_classes(columns[header]())
        ]
    if doubts:
        raise KospeechError(
            f"{where}: both '{chosen}' and '{doubts[0]}' could be the transcript. Say which with "
            f"'data.columns.text={chosen}' or 'data.columns.text={doubts[0]}'."
        )
    return chosen


def _likely(rivals: dict[str, list[str]]) -> list[str]:
    """Numbers give way, then classes, and last blanks: classes must not stand in for text that is missing."""
    numbers = [header for header, cells in rivals.items() if any(cells) and not any(map(_WORD.search, cells))]
    likely = [header for header in rivals if header not in numbers] or numbers
    has_plain_header = any(header_key(header) not in _VAGUE for header in likely)
    labels = [header for header in likely if header_key(header) == LABEL and _are_classes(rivals[header])]
    classes = [header for header in labels if has_plain_header or not any(map(has_hangul, rivals[header]))]
    likely = [header for header in likely if header not in classes] or likely
    return [header for header in likely if any(rivals[header])] or likely


def _are_classes(cells: list[str]) -> bool:
    joined = "".join(values := set(cells))
    return " " not in joined or not has_hangul(joined) or 4 * len(values) <= len(cells)
