"""Label Studio's exports, as JSON or as the flat JSON-MIN, CSV and TSV: each task's annotation is read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote

from kospeech.corpora.readers.columns import headers_for
from kospeech.corpora.readers.fields import transcript_from
from kospeech.corpora.records import TranscriptRecord
from kospeech.corpora.settings import CorpusSettings
from kospeech.corpora.source import MEDIA_SUFFIXES, Source
from kospeech.errors import KospeechError, UnusableUtterance, suggest
from kospeech.files.json_files import as_text, parse_json, values_at
from kospeech.files.names import suffix_of, tidy_path
from kospeech.files.tables import (
    Aliases,
    MissingColumns,
    header_key,
    is_blank,
    match_headers,
)
from kospeech.files.tree import SourceFile
from kospeech.text.hangul import has_hangul

_MOST_EXPORTS = 1000
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?(?P<stored>(?:[0-9a-f]{8}-)?(?P<name>[^/]+))$")
_SPEAKER = re.compile(r"speaker|spk|화자", re.IGNORECASE)
_TASK_KEYS = {"annotations", "completions", "predictions"}
_FLAT_KEYS = {name: [name] for name in ("annotation_id", "annotator")}
_BOOKKEEPING = {
    header_key(name): name for name in (*_FLAT_KEYS, "id", "created_at", "updated_at", "lead_time", "history")
}
_NOISE = re.compile(r"noise|music|silence|non.?speech|잡음|소음|노이즈|음악|무음", re.IGNORECASE)
_NOT_ANNOTATED = "missing transcript", "nobody has submitted an annotation of its task"
_UNPAIRED = "bad time", "its regions and its texts differ in number; export as JSON, which pairs them"


class _Region(NamedTuple):
    """With no times, it is the whole clip. Each of its labels comes after the name of its control."""

    text: str = ""
    start: str = ""
    end: str = ""
    labels: tuple[tuple[str, str], ...] = ()
    problem: tuple[str, str] | None = None
    """The reason and the detail of its rejection."""

    @property
    def is_noise(self) -> bool:
        return bool(self.labels) and all(_NOISE.fullmatch(label) for _, label in self.labels)


class _Annotation(NamedTuple):
    """One person's work on one task. A task that has none is given as an annotation that is not submitted."""

    task: str
    data: dict[str, Any]
    texts: dict[str, Any]
    """The fields that may hold the transcript."""
    rank: tuple[Any, ...]
    """Of a task's annotations, the highest is used. It begins with whether it was submitted."""
    regions: Callable[[str], list[_Region]]
    """Gives them with the text of one of the fields."""
    line: int | None = None


def read_label_studio(source: Source, settings: CorpusSettings) -> Iterator[TranscriptRecord]:
    documents, (aliases, _) = list(source.documents(".json", ".csv", ".tsv")), headers_for(settings)
    originals = cache(lambda: {_upload_name(clip.basename): clip.basename for clip in source.clips})
    for document in documents:
        if len(documents) > _MOST_EXPORTS and source.has_audio(document.stem):
            continue  # It is one clip's label, and there may be millions.
        if not (annotations := list(_annotations(document))):
            continue
        source.take(document)
        field, noises, tasks = _text_field(annotations, settings, document), 0, defaultdict(list)
        for annotation in annotations:
            tasks[annotation.task].append(annotation)
        for rivals in tasks.values():
            chosen = max(rivals, key=lambda one: one.rank)
            audio = _path_of(chosen.data, settings.columns.audio)
            if upload := _UPLOAD.search(audio):
                known = (name for name in upload.groups() if _is_found(name, source, document))
                audio = next(known, None) or originals().get(upload["name"], upload["name"])
            regions = chosen.regions(field) if chosen.rank[0] else [_Region(problem=_NOT_ANNOTATED)]
            for region in regions or [_Region()]:
                noises += region.is_noise
                if not region.is_noise:
                    yield _transcript(document, chosen, audio, region, aliases)
        passed_over = {
            "annotation(s) of tasks that have a newer one or a ground truth": len(annotations) - len(tasks),
            "region(s) labelled as noise or music": noises,
        }
        source.notes += (f"{document}: {n:,} {what} are not used." for what, n in passed_over.items() if n)


def _text_field(annotations: list[_Annotation], settings: CorpusSettings, document: SourceFile) -> str:
    """The name of the field that holds the transcripts. Label Studio's own templates have `transcription`."""
    fields = list(dict.fromkeys(name for one in annotations for name in one.texts))
    if asked := settings.columns.text:
        if not (found := match_headers(fields, {"text": [asked]})):
            raise KospeechError(f"data.columns.text: {document} has no '{asked}'. {suggest(asked, fields)}")
        return fields[found["text"]]
    korean = [name for name in fields if any(has_hangul(str(one.texts.get(name))) for one in annotations)]
    usual = [name for name in korean if match_headers([name], {"text": headers_for(settings)[0]["text"]})]
    choices = [name for name in fields if name.casefold() == "transcription"] or usual or korean
    if len(choices) > 1:
        raise KospeechError(
            f"{document} has text in {' and '.join(choices)}. Name the transcript with data.columns.text."
        )
    return choices[0] if choices else ""


def _transcript(
    document: SourceFile, annotation: _Annotation, audio: str, region: _Region, aliases: Aliases
) -> TranscriptRecord:
    keys = list(annotation.data)
    positions = match_headers(keys, {name: aliases[name] for name in ("speaker", "split")})
    fields = {name: as_text(annotation.data[keys[at]]) for name, at in positions.items()}
    if speakers := [label for control, label in region.labels if _SPEAKER.search(f"{control} {label}")]:
        fields["speaker"] = f"{audio}/{speakers[0]}"  # A project's labels serve all of its recordings.
    fields |= {"audio": audio, "text": region.text, "start": region.start, "end": region.end}
    transcript = transcript_from(document, annotation.line, fields)
    return transcript.rejected(*region.problem) if region.problem else transcript


def _path_of(data: dict[str, Any], key: str | None) -> str:
    """That of the file that a task was made from. Label Studio gives it an address."""
    for value in [data[key]] if key in data else data.values():
        path, _, query = as_text(value).partition("?")
        named = parse_qs(query.replace("+", "%2B"))
        path = (named.get("d") or named.get("filepath") or [unquote(path)])[0]
        if suffix_of(path := tidy_path(re.sub(r"^\w+://[^/]*/", "", path))) in MEDIA_SUFFIXES:
            return path
    return ""


def _upload_name(name: str) -> str:
    """It has underscores for spaces, and loses most other signs."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _is_found(name: str, source: Source, document: SourceFile) -> bool:
    with suppress(UnusableUtterance):  # An ambiguous name is rejected when it is paired.
        return source.find_clip(name, document) is not None
    return False


def _annotations(document: SourceFile) -> Iterator[_Annotation]:
    """Nothing, for a file of another kind."""
    head = document.glimpse()
    if document.suffix != ".json" and "annotator" in head.casefold():
        with suppress(MissingColumns):
            (table,), _ = document.read_tables(_FLAT_KEYS, _FLAT_KEYS)
            for line, cells in table.lines:
                yield _flat(line, dict(zip(table.header, map(_cell_value, cells), strict=False)), line)
    elif document.suffix == ".json" and (head.lstrip().startswith("[") or '"annotations"' in head):
        with suppress(KospeechError):  # The reader of JSON labels reports it.
            for number, item in enumerate(_objects(document.read_json())):
                if isinstance(item.get("data"), dict) and item.keys() & _TASK_KEYS:
                    records = _objects(item.get("annotations")) + _objects(item.get("completions"))
                    yield from (_nested(number, item["data"], record) for record in records or [{}])
                elif item.keys() >= _FLAT_KEYS.keys():
                    yield _flat(number, item)


def _nested(number: int, data: dict[str, Any], record: dict[str, Any]) -> _Annotation:
    results = [one for one in _objects(record.get("result")) if isinstance(one.get("value"), dict)]
    texts = defaultdict(list)
    for result in results:
        if result.get("type") == "textarea":
            texts[as_text(result.get("from_name"))].append(result["value"])
    is_submitted = bool(record) and not (record.get("was_cancelled") or record.get("skipped"))
    rank = is_submitted, bool(record.get("ground_truth")), *_age(record, "id")
    return _Annotation(str(number), data, texts, rank, partial(_nested_regions, results))


def _nested_regions(results: list[dict[str, Any]], field: str) -> list[_Region]:
    """The results for one region share its id and its times."""
    regions: dict[tuple[str, ...], _Region] = {}
    for result in results:
        found = _region(result["value"], name := as_text(result.get("from_name")))
        if found.end or name == field:
            known = regions.get(key := (as_text(result.get("id")), found.start, found.end), _Region())
            text = found.text if name == field else known.text
            regions[key] = found._replace(text=text, labels=known.labels + found.labels)
    timed = [one for one in regions.values() if one.end]
    whole = [one._replace(labels=()) for one in regions.values() if not one.end]
    return timed if any(one.text for one in timed) else whole or timed


def _flat(number: int, record: dict[str, Any], line: int | None = None) -> _Annotation:
    """The task's data and each control's results lie side by side."""
    own = {_BOOKKEEPING[key]: record[name] for name in record if (key := header_key(name)) in _BOOKKEEPING}
    data = {name: value for name, value in record.items() if header_key(name) not in _BOOKKEEPING}
    texts = {name: value for name, value in data.items() if _may_be_text(value)}
    rank = not is_blank(as_text(own.get("annotation_id"))), *_age(own, "annotation_id")
    task = as_text(own.get("id")) or f"row {number}"
    return _Annotation(task, data, texts, rank, partial(_flat_regions, data, texts), line)


def _flat_regions(data: dict[str, Any], fields: dict[str, Any], field: str) -> list[_Region]:
    """Most texts have lost their times."""
    texts = [_region(one, field) for one in values_at(fields.get(field) or [], "[]")]
    timed: dict[tuple[str, str], _Region] = {}
    for name in sorted(data, key=field.__eq__):  # The labels give the order.
        for one in (_region(value, name) for value in _objects(data[name])):
            if one.end:
                known = timed.get((one.start, one.end), _Region())
                timed[one.start, one.end] = one._replace(text="", labels=known.labels + one.labels)
    if all(one.end for one in texts):
        return [timed[one.start, one.end]._replace(text=one.text) for one in texts]
    # The texts are in the order of their regions, and one without speech may have none.
    for regions in ([*timed.values()], [one for one in timed.values() if not one.is_noise]):
        if len(regions) == len(texts) and not all(one.is_noise for one in regions):
            return [one._replace(text=text.text) for one, text in zip(regions, texts, strict=True)]
    return texts if len(texts) == 1 and not regions else [_Region(problem=_UNPAIRED)]


def _cell_value(cell: str) -> Any:
    """Anything but a single text is written as JSON."""
    with suppress(KospeechError):
        return parse_json(" ".join(cell.split()), "") if cell.startswith(('["', "[{")) else cell
    return cell


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in values_at(value, "[]") if isinstance(one, dict)]


def _region(value: Any, control: str) -> _Region:
    if not isinstance(value, dict):
        return _Region(as_text(value))
    text = " ".join(map(as_text, values_at(value, "text[]")))
    labels = (as_text(label) for key in ("labels[]", "choices[]") for label in values_at(value, key))
    start, end = as_text(value.get("start")), as_text(value.get("end"))
    return _Region(text, start, end, tuple((control, label) for label in labels))


def _may_be_text(value: Any) -> bool:
    texts = (_region(one, "").text for one in values_at(value, "[]"))
    return any(text and suffix_of(text.partition("?")[0]) not in MEDIA_SUFFIXES for text in texts)


def _age(record: dict[str, Any], id_key: str) -> tuple[str, str]:
    time = as_text(record.get("updated_at") or record.get("created_at"))
    return time, as_text(record.get(id_key)).zfill(12)
