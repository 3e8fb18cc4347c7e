"""Label Studio's exports as a corpus: the text of each task's annotation, for its clip or for its regions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import parse_qs, unquote

from kospeech.corpora.readers.columns import headers_for
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.readers.label_studio_files import Annotation, Region, read_export
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import MEDIA_SUFFIXES, Source
from kospeech.corpora.splits import split_in_name
from kospeech.errors import KospeechError, UnusableUtterance, suggest
from kospeech.files.json_files import as_text
from kospeech.files.names import suffix_of, tidy_path
from kospeech.files.tables import match_headers
from kospeech.files.tree import SourceFile

_MOST_EXPORTS = 1000
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?(?P<stored>(?:[0-9a-f]{8}-)?(?P<name>[^/]+))$")
_SPEAKER = re.compile(r"speaker|spk|화자", re.IGNORECASE)


def read_label_studio(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    documents, clips = list(source.documents(".json", ".csv", ".tsv")), _Clips(source)
    for document in documents:
        if len(documents) > _MOST_EXPORTS and source.has_audio(document.stem):
            continue  # It is one clip's label, and there may be millions.
        if not (annotations := read_export(document)):
            continue
        source.take(document)
        field, passed_over = _text_field(annotations, settings, document), Counter[str]()
        tasks = defaultdict(list)
        for annotation in annotations:
            tasks[annotation.task].append(annotation)
        for rivals in tasks.values():
            chosen = max(rivals, key=lambda one: one.rank)
            passed_over["annotation(s) of tasks that have a newer one or a ground truth"] += len(rivals) - 1
            regions = chosen.regions(field)
            passed_over["region(s) labelled as noise or music"] += sum(one.is_noise for one in regions)
            audio = clips.path_of(chosen, settings.columns.audio, document)
            yield from (
                _transcript(document, chosen, audio, one, settings) for one in regions if not one.is_noise
            )
        source.notes += (
            f"{document}: {count:,} {what} are not used." for what, count in (+passed_over).items()
        )


def _text_field(annotations: list[Annotation], settings: CorpusSettings, document: SourceFile) -> str:
    """The name of the field that holds the transcripts. Label Studio's own templates have `transcription`."""
    fields = list(dict.fromkeys(name for one in annotations for name in one.texts))
    if asked := settings.columns.text:
        if not (found := match_headers(fields, {"text": [asked]})):
            raise KospeechError(f"data.columns.text: {document} has no '{asked}'. {suggest(asked, fields)}")
        return fields[found["text"]]
    korean = [
        name for name in fields if any(re.search("[가-힣]", str(one.texts.get(name))) for one in annotations)
    ]
    usual = [name for name in korean if match_headers([name], {"text": headers_for(settings)[0]["text"]})]
    choices = [name for name in fields if name.casefold() == "transcription"] or usual or korean
    if len(choices) > 1:
        raise KospeechError(
            f"{document} has text in {' and '.join(choices)}. Name the transcript with data.columns.text."
        )
    return choices[0] if choices else ""


def _transcript(
    document: SourceFile, annotation: Annotation, audio: str, region: Region, settings: CorpusSettings
) -> TranscriptRecord:
    aliases, _ = headers_for(settings)
    keys = list(annotation.data)
    positions = match_headers(keys, {name: aliases[name] for name in ("speaker", "split")})
    fields = {name: as_text(annotation.data[keys[at]]) for name, at in positions.items()}
    if speakers := [label for control, label in region.labels if _SPEAKER.search(f"{control} {label}")]:
        fields["speaker"] = f"{audio}/{speakers[0]}"  # A project's labels serve all of its recordings.
    fields |= {"audio": audio, "text": region.text, "start": region.start, "end": region.end}
    transcript = transcript_from(document, annotation.line, fields, split_in_name(document.stem))
    if region.problem:
        transcript.problem = UnusableUtterance(*region.problem)
    return transcript


class _Clips:
    """Finds the file that a task was made from. Label Studio gives it an address, and renames an upload."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def path_of(self, annotation: Annotation, key: str | None, document: SourceFile) -> str:
        data = annotation.data
        paths = [_path_in(as_text(value)) for value in ([data[key]] if key in data else data.values())]
        path = next((path for path in paths if suffix_of(path) in MEDIA_SUFFIXES), "")
        if not (upload := _UPLOAD.search(path)):
            return path
        for name in (upload["stored"], upload["name"]):
            with suppress(UnusableUtterance):  # An ambiguous name is rejected when it is paired.
                if self._source.find_clip(name, document):
                    return name
        return self._by_upload_name.get(upload["name"], upload["name"])

    @cached_property
    def _by_upload_name(self) -> dict[str, str]:
        """An upload's name has underscores for spaces, and loses most other signs."""
        names = (clip.basename for clip in self._source.clips)
        return {re.sub(r"[^-\w.]", "", name.replace(" ", "_")): name for name in names}


def _path_in(address: str) -> str:
    path, _, query = address.partition("?")
    named = parse_qs(query.replace("+", "%2B"))
    path = (named.get("d") or named.get("filepath") or [unquote(path)])[0]
    return tidy_path(re.sub(r"^\w+://[^/]*/", "", path))
