"""Subtitles beside a recording or a video."""

import re
from collections.abc import Iterator

from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.errors import KospeechError, UnusableUtterance
from kospeech.files.subtitles import MAX_SUBTITLE_BYTES, SUBTITLE_SUFFIXES, parse_cues
from kospeech.files.tree import SourceFile

_UNSPOKEN = re.compile(r"\[[^\[\]]*\]|(?<!/)\([^()]*\)(?!/)|[♪♬♫<>]|^\s*-(?!\d)", re.MULTILINE)


def read_subtitles(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    first_files: dict[tuple[str, str], SourceFile] = {}
    for document in source.documents(*SUBTITLE_SUFFIXES):
        # A language may come before the suffix, as in talk.ko.srt.
        audio = None if source.has_clip(document.stem) else document.stem.rpartition(".")[0] or None
        try:
            cues = parse_cues(document.read_text(MAX_SUBTITLE_BYTES), document.suffix, str(document))
        except KospeechError as error:
            yield TranscriptRecord(
                document, audio, problem=UnusableUtterance("unreadable transcript", str(error))
            )
            continue
        if not any(re.search("[가-힣]", cue.text) for cue in cues):
            source.notes.append(f"{document} is not used, as it has no cue in Korean.")
            continue
        if (first := first_files.setdefault((document.folder, audio or document.stem), document)) != document:
            source.notes.append(f"{document} is not used, as {first} is for the same recording.")
            continue
        spoken = [cue._replace(text=text) for cue in cues if (text := _UNSPOKEN.sub(" ", cue.text).strip())]
        if len(spoken) < len(cues):
            source.notes.append(f"{len(cues) - len(spoken):,} cue(s) of {document} only describe a sound.")
        for start, end, text, voice in spoken:
            problem = None if end else UnusableUtterance("bad time", f"no cue ends the one at {start:g} s")
            yield TranscriptRecord(
                document, audio, text, speaker=voice, start=start, end=end, problem=problem
            )
