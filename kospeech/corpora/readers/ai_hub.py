"""AI Hub's newer sets: a JSON label for each clip, call or long recording, read as the catalogue says."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kospeech.corpora.catalogue import FIELDS, CatalogueEntry, first_text, items_of, load_catalogue
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.unknown_shapes import describe_shape
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import Source
from kospeech.errors import KospeechError
from kospeech.files.json_files import values_at
from kospeech.files.tree import SourceFile

SHAPES_DESCRIBED = 3
_TIMES = {"start", "end"}


def read_ai_hub(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    catalogue, used, shapes = load_catalogue(settings), Counter[str](), set[tuple[str, ...]]()
    for document in source.documents(".json"):
        try:
            label = document.read_json()
        except KospeechError as error:
            yield TranscriptRecord(document).rejected("broken JSON", str(error))
            continue
        if name := next((name for name, entry in catalogue.items() if entry.fits(label)), None):
            used[name] += 1
            yield from _transcripts(source, document, label, catalogue[name])
            continue
        shape = tuple(label) if isinstance(label, dict) else ()
        if shape not in shapes and len(shapes) < SHAPES_DESCRIBED:
            shapes.add(shape)
            source.hint(describe_shape(document, label, "json_keys", source))
        if source.has_clip(document.stem):
            keys = ", ".join(shape)[:200] or "none"
            detail = f"set data.json_keys.text to the key path of its text (its top keys: {keys})"
            yield TranscriptRecord(document).rejected("unknown JSON keys", detail)
    source.notes += (
        f"Catalogue entry: {name}, for {count:,} label file(s). {catalogue[name].note}".strip()
        for name, count in used.items()
    )


def _transcripts(
    source: Source, document: SourceFile, label: Any, entry: CatalogueEntry
) -> Iterator[TranscriptRecord]:
    """A path that runs through the text's list is read in each item, and any other from the top."""
    items = items_of((entry.text or entry.text_file)[0])
    paths = {field: getattr(entry, field) for field in FIELDS}
    per_item = {
        field: [path.removeprefix(items) for path in own]
        for field, own in paths.items()
        if own and own[0].startswith(items)
    }
    shared = {field: first_text(label, own) for field, own in paths.items() if own and field not in per_item}
    is_call, has_recording = bool(items) and "audio" in per_item, source.has_clip(document.stem)
    recording = document.name.partition("/")[2]
    for item in values_at(label, items):
        fields = shared | {field: first_text(item, own) for field, own in per_item.items()}
        # Some sets come already cut, with a clip under each id. Their times are those of the uncut recording.
        is_cut = bool(items) and not has_recording and _is_clip_of(document, fields.get("id", ""), source)
        if is_cut:
            fields = {field: fields[field] for field in fields.keys() - _TIMES} | {"audio": fields["id"]}
        transcript = transcript_from(document, None, fields, () if entry.time_unit == "seconds" else _TIMES)
        transcript.split = None  # A label is named after its clip, and not after a split.
        if is_call or is_cut:
            transcript.recording = recording
        elif not transcript.audio or has_recording:
            transcript.audio = None  # The name inside is sometimes misspelt; the label's own never is.
        if "start" in fields and None in (transcript.start, transcript.end) and not transcript.problem:
            transcript.rejected("bad time", "it lacks a start or an end")
        if text_file := fields.get("text_file") and source.find_text(fields["text_file"], document):
            transcript.text = transcript.text or text_file
        if transcript.speaker and entry.speaker_scope == "recording":
            transcript.speaker = f"{recording.rpartition('.')[0]}/{transcript.speaker}"
        transcript.written_in = entry.written_in
        yield transcript


def _is_clip_of(document: SourceFile, name: str, source: Source) -> bool:
    """An id such as `2` may by chance be the name of another recording."""
    return (
        name.startswith(document.stem) and not name[len(document.stem) :].isalnum() and source.has_clip(name)
    )
