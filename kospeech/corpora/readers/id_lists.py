"""Lists of `ID TEXT` lines: LibriSpeech's *.trans.txt, as in Zeroth-Korean, and Kaldi's data folders."""

from collections import defaultdict
from collections.abc import Iterator

from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.corpora.splits import known_split
from kospeech.errors import UnusableUtterance
from kospeech.files.tree import SourceFile

_Table = dict[str, set[str]]


def read_librispeech(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".txt"):
        if document.name.lower().endswith(".trans.txt"):
            source.take(document)
            speaker, recording = _speaker_and_recording(document)
            for line, stem, text in _keyed_lines(document):
                yield TranscriptRecord(document, stem, text, line, speaker=speaker, recording=recording)


def _speaker_and_recording(document: SourceFile) -> tuple[str | None, str | None]:
    """LibriSpeech nests SPEAKER/CHAPTER and Zeroth SCRIPT/SPEAKER. The file's name tells which."""
    *outer, folder = document.folder.split("/")
    if outer and not known_split(outer[-1]) and document.basename.startswith(f"{outer[-1]}-{folder}."):
        return outer[-1], f"{outer[-1]}-{folder}"
    return (folder if outer and not known_split(folder) else None), None


def read_kaldi(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    folders: dict[str, dict[str, SourceFile]] = defaultdict(dict)
    for document in source.documents(".scp", ""):
        folders[document.folder][document.basename.lower()] = document
    for files in folders.values():
        if "wav.scp" in files and "text" in files:
            yield from _read_folder(files)


def _read_folder(files: dict[str, SourceFile]) -> Iterator[TranscriptRecord]:
    paths, segments, speakers = (_read_table(files.get(name)) for name in ("wav.scp", "segments", "utt2spk"))
    texts = list(_keyed_lines(files["text"]))
    untranscribed = sorted((segments or paths).keys() - {key for _, key, _ in texts})
    for line, key, text in [*texts, *((None, key, "") for key in untranscribed)]:
        fields = {"id": key, "text": text, "audio": ""}
        try:
            recording = key
            if segments:
                recording, fields["start"], fields["end"] = _segment(_only(segments, key, "segments"), key)
            fields["audio"] = _path(_only(paths, recording, "wav.scp"))
        except UnusableUtterance as problem:
            yield TranscriptRecord(files["text"], "", line=line, id=key, problem=problem)
            continue
        transcript = transcript_from(files["text"], line, fields)
        # Kaldi asks that an unknown speaker be given the utterance's id.
        transcript.speaker = min(speakers.get(key, set()) - {key}, default=None)
        yield transcript


def _segment(entry: str, key: str) -> tuple[str, str, str]:
    if len(entry.split()) < 3:
        raise UnusableUtterance("malformed line", f"segments should read '{key} RECORDING START END'")
    recording, start, end, *_ = entry.split()
    return recording, start, "" if end in ("-1", "-1.0") else end


def _path(entry: str) -> str:
    if entry.endswith("|"):
        raise UnusableUtterance("shell command", "commands in wav.scp are never run; give the file's path")
    return entry.strip("\"'")


def _only(table: _Table, key: str, name: str) -> str:
    if key not in table:
        raise UnusableUtterance("missing audio", f"{name} has no '{key}'")
    if len(table[key]) > 1:
        raise UnusableUtterance("duplicate id", f"{name} has '{key}' more than once")
    return next(iter(table[key]))


def _read_table(document: SourceFile | None) -> _Table:
    table = defaultdict(set)
    for _, key, value in _keyed_lines(document) if document else ():
        table[key].add(value)
    return table


def _keyed_lines(document: SourceFile) -> Iterator[tuple[int, str, str]]:
    for number, line in document.read_lines():
        key, *value = line.split(maxsplit=1)
        yield number, key, "".join(value)
