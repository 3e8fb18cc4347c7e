"""A CSV, TSV or xlsx table with a row for each utterance, as Common Voice and Hugging Face have."""

import re
from collections.abc import Iterator

from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.records import Transcript
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.tables import Aliases, MissingColumns, parse_table
from kospeech.files.tree import Entry

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

_USUAL_HEADERS = {
    "audio": "audio_filepath path file_name audio audio_path audio_file file_path "
    "wav wav_path wav_filename file "
    "파일경로 파일명 파일이름 파일 음성파일 음성파일명 음성경로 오디오파일 오디오경로 오디오 경로 음성",
    "text": "text sentence transcription transcript wrd label "
    "전사 전사문 전사내용 전사텍스트 문장 텍스트 대본 스크립트 발화내용 발화문 발화 내용 원문 정답",
    "id": "id utterance_id utt_id",
    "speaker": "speaker speaker_id client_id spk spk_id 화자 화자id 화자명 발화자",
    "split": "split subset 분할 데이터구분",
    "channel": "channel 채널",
    "start": "start start_time offset begin 시작 시작시간 시작시각",
    "end": "end end_time stop 끝 종료 끝시간 종료시간 종료시각",
    "duration": "duration 길이",
}
_COMMON_VOICE_EXTRAS = {"validated", "invalidated", "other"}
_AUDIO_NAME = re.compile(r"\.(?:wav|pcm|flac|mp3|ogg|opus|m4a)\b", re.IGNORECASE)


def read_tables(source: Source, settings: CorpusSettings) -> Iterator[Transcript]:
    documents = list(source.documents(*TABLE_SUFFIXES))
    split_folders = {document.folder for document in documents if document.basename == "train.tsv"}
    for document in [*documents, *(each for each in source.documents(".txt") if _may_be_table(source, each))]:
        try:
            transcripts = _read_table(document, settings)
        except MissingColumns as error:
            source.hints.append(f"{error} Name the columns with data.columns.audio and data.columns.text.")
            continue
        source.take(document)
        if document.stem in _COMMON_VOICE_EXTRAS and document.folder in split_folders:
            _leave_out(source, document, transcripts)
        else:
            yield from transcripts


def headers_for(settings: CorpusSettings) -> tuple[Aliases, list[str]]:
    """The headers that each column may have, and the columns that must be there."""
    chosen = {column: [header] for column, header in settings.columns.plain().items() if header}
    usual = {column: headers.split() for column, headers in _USUAL_HEADERS.items() if column not in chosen}
    return chosen | usual, list(dict.fromkeys(["audio", "text", *chosen]))


def _may_be_table(source: Source, document: Entry) -> bool:
    """Excel saves a tab-separated table as .txt."""
    return not source.has_clip(document.stem) and _AUDIO_NAME.search(document.glimpse()) is not None


def _read_table(document: Entry, settings: CorpusSettings) -> list[Transcript]:
    transcripts, split = [], split_in_name(document.stem)
    for row in parse_table(document.read_bytes(), str(document), *headers_for(settings)):
        transcript = transcript_from(document, row.line, row.cells, split)
        if row.overflows:
            detail = "it has more cells than the header; put quotes around text that holds the separator"
            transcript.problem = UnusableUtterance("malformed line", detail)
        transcripts.append(transcript)
    channels = {transcript.channel for transcript in transcripts} - {None}
    if channels == {1, 2}:
        raise KospeechError(
            f"{document} has channels 1 and 2, but they count from 0. Write 0 and 1, or A and B."
        )
    return transcripts


def _leave_out(source: Source, document: Entry, transcripts: list[Transcript]) -> None:
    """Common Voice's other lists hold clips that are unchecked, wrong, or by its test speakers."""
    matches = (source.find_clip(transcript.audio, document) for transcript in transcripts)
    source.left_out.update(match.entry for match in matches if match)
    source.notes.append(f"{document} is not used, as train.tsv lies beside it.")
