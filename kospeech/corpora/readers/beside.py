"""Text files and subtitles with the stem of their clip: beside it, in a sibling or in a parallel tree."""

import re
from collections.abc import Iterator

from kospeech.corpora.captions import PLACEHOLDER, end_at_next, take_names, unroll
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source, is_in_folder
from kospeech.errors import KospeechError
from kospeech.files.subtitles import MAX_SUBTITLE_BYTES, SUBTITLE_SUFFIXES, UNSPOKEN, parse_cues
from kospeech.files.tree import SourceFile
from kospeech.text.hangul import has_hangul

_AUTOMATIC = re.compile(r"<[0-9:.]+><c>")
"""YouTube's speech recognition gives each word its time in this way."""
_PAPERWORK = re.compile(r"readme|licen[cs]e|notice|copying|changelog|authors|speakers|chapters|books", re.I)


def read_text_beside_audio(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    for document in source.documents(".txt"):
        is_paperwork = _PAPERWORK.match(document.stem) and not source.has_clip(document.stem)
        if not is_paperwork and is_in_folder(document, settings.transcript_folder):
            yield TranscriptRecord(document, text=document)


def read_subtitles(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    first_files: dict[tuple[str, str], SourceFile] = {}
    rolling = []
    for document in source.documents(*SUBTITLE_SUFFIXES):
        # A language may come before the suffix, as in talk.ko.srt.
        audio = None if source.has_clip(document.stem) else document.stem.rpartition(".")[0] or None
        try:
            content = document.read_text(MAX_SUBTITLE_BYTES)
            cues = parse_cues(content, document.suffix, str(document))
        except KospeechError as error:
            yield TranscriptRecord(document, audio).rejected("unreadable transcript", str(error))
            continue
        if not any(has_hangul(cue.text) for cue in cues):
            source.notes.append(f"{document} is not used, as it has no cue in Korean.")
            continue
        if (first := first_files.setdefault((document.folder, audio or document.stem), document)) != document:
            source.notes.append(f"{document} is not used, as {first} is for the same recording.")
            continue
        unrolled, is_draft = unroll(cues), _AUTOMATIC.search(content) is not None
        rolling += [document] * (unrolled != cues)
        cues = end_at_next(take_names(unrolled))
        spoken = [cue._replace(text=text) for cue in cues if (text := UNSPOKEN.sub(" ", cue.text).strip())]
        if len(spoken) < len(cues):
            source.notes.append(f"{len(cues) - len(spoken):,} cue(s) of {document} only describe a sound.")
        for start, end, text, voice in spoken:
            if voice and PLACEHOLDER.fullmatch(voice):
                voice = f"{document.name.partition('/')[2].rpartition('.')[0]}/{voice}"
            said = TranscriptRecord(document, audio, text, start=start, end=end, is_draft=is_draft)
            said.speaker = voice
            yield said if end else said.rejected("bad time", f"no cue ends the one at {start:g} s")
    if rolling:
        source.notes.append(
            f"{len(rolling):,} file(s) have rolling captions, such as {rolling[0]}. Each line is read once."
        )
