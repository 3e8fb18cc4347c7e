"""The annotations in Label Studio's exports: JSON, and the flat JSON-MIN, CSV and TSV."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kospeech.corpora.source import MEDIA_SUFFIXES
from kospeech.errors import KospeechError
from kospeech.files.json_files import MAX_JSON_BYTES, as_text, parse_json, values_at
from kospeech.files.names import suffix_of
from kospeech.files.tables import MissingColumns, find_tables, header_key, is_blank
from kospeech.files.tree import SourceFile

_FLAT_KEYS = {name: [name] for name in ("annotation_id", "annotator")}
_BOOKKEEPING = {
    header_key(name): name for name in (*_FLAT_KEYS, "id", "created_at", "updated_at", "lead_time", "history")
}
_NOISE = re.compile(r"noise|music|silence|non.?speech|잡음|소음|노이즈|음악|무음", re.IGNORECASE)
_NOT_ANNOTATED = "missing transcript", "nobody has submitted an annotation of its task"
_UNPAIRED = "bad time", "its regions and its texts differ in number; export as JSON, which pairs them"


class Region(NamedTuple):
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


class Annotation(ABC):
    """One person's work on one task. A task that has none is given as an annotation that is not submitted."""

    task: str
    data: dict[str, Any]
    texts: dict[str, Any]
    """The fields that may hold the transcript."""
    rank: tuple[Any, ...]
    """Of a task's annotations, the highest is used. It begins with whether it was submitted."""
    line: int | None = None

    def regions(self, field: str) -> list[Region]:
        return (self._regions(field) or [Region()]) if self.rank[0] else [Region(problem=_NOT_ANNOTATED)]

    @abstractmethod
    def _regions(self, field: str) -> list[Region]: ...


class _Nested(Annotation):
    """From the JSON export, in which the results for one region share its id and its times."""

    def __init__(self, number: int, task: dict[str, Any], record: dict[str, Any]) -> None:
        self.task, self.data = str(number), task["data"]
        self._results = [one for one in _records(record, "result") if isinstance(one.get("value"), dict)]
        self.texts = {}
        for result in self._results:
            if result.get("type") == "textarea":
                self.texts.setdefault(as_text(result.get("from_name")), []).append(result["value"])
        is_submitted = bool(record) and not (record.get("was_cancelled") or record.get("skipped"))
        self.rank = is_submitted, bool(record.get("ground_truth")), *_age(record, "id")

    def _regions(self, field: str) -> list[Region]:
        regions: dict[tuple[str, ...], Region] = {}
        for result in self._results:
            name, found = as_text(result.get("from_name")), _region(result["value"], result.get("from_name"))
            if found.end or name == field:
                known = regions.get(key := (as_text(result.get("id")), found.start, found.end), Region())
                text = found.text if name == field else known.text
                regions[key] = found._replace(text=text, labels=known.labels + found.labels)
        timed = [one for one in regions.values() if one.end]
        whole = [one._replace(labels=()) for one in regions.values() if not one.end]
        return timed if any(one.text for one in timed) else whole or timed


class _Flat(Annotation):
    """The task's data and each control's results side by side. Most texts have lost their times."""

    def __init__(self, number: int, record: dict[str, Any], line: int | None = None) -> None:
        own = {
            _BOOKKEEPING[key]: record[name] for name in record if (key := header_key(name)) in _BOOKKEEPING
        }
        self.task, self.line = as_text(own.get("id")) or f"row {number}", line
        self.data = {name: value for name, value in record.items() if header_key(name) not in _BOOKKEEPING}
        self.texts = {name: value for name, value in self.data.items() if _may_be_text(value)}
        self.rank = not is_blank(as_text(own.get("annotation_id"))), *_age(own, "annotation_id")

    def _regions(self, field: str) -> list[Region]:
        texts = [_region(one, field) for one in values_at(self.texts.get(field) or [], "[]")]
        timed: dict[tuple[str, str], Region] = {}
        for name in sorted(self.data, key=field.__eq__):  # The labels give the order.
            for one in (_region(value, name) for value in _records(self.data, name)):
                if one.end:
                    known = timed.get((one.start, one.end), Region())
                    timed[one.start, one.end] = one._replace(text="", labels=known.labels + one.labels)
        if all(one.end for one in texts):
            return [timed[one.start, one.end]._replace(text=one.text) for one in texts]
        # The texts are in the order of their regions, and one without speech may have none.
        for regions in ([*timed.values()], [one for one in timed.values() if not one.is_noise]):
            if len(regions) == len(texts) and not all(one.is_noise for one in regions):
                return [one._replace(text=text.text) for one, text in zip(regions, texts, strict=True)]
        return texts if len(texts) == 1 and not regions else [Region(problem=_UNPAIRED)]


def read_export(document: SourceFile) -> list[Annotation]:
    """Nothing, for a file of another kind."""
    head = document.glimpse()
    if document.suffix != ".json":
        return list(_table_rows(document)) if "annotator" in head.casefold() else []
    if head.lstrip().startswith("[") or '"annotations"' in head:
        with suppress(KospeechError):  # The reader of JSON labels reports it.
            return list(_items(parse_json(document.read_text(MAX_JSON_BYTES), str(document))))
    return []


def _items(export: Any) -> Iterator[Annotation]:
    for number, item in enumerate(_records(export, "")):
        if isinstance(item.get("data"), dict) and item.keys() & {"annotations", "completions", "predictions"}:
            records = [*_records(item, "annotations"), *_records(item, "completions")]
            yield from (_Nested(number, item, record) for record in records or [{}])
        elif item.keys() >= _FLAT_KEYS.keys():
            yield _Flat(number, item)


def _table_rows(document: SourceFile) -> Iterator[Annotation]:
    try:
        (table,), _ = find_tables(
            document.read_bytes(), str(document), _FLAT_KEYS, _FLAT_KEYS, document.encoding
        )
    except MissingColumns:
        return
    for line, cells in table.lines:
        yield _Flat(line, dict(zip(table.header, map(_cell_value, cells), strict=False)), line)


def _cell_value(cell: str) -> Any:
    """Anything but a single text is written as JSON."""
    with suppress(KospeechError):
        return parse_json(" ".join(cell.split()), "") if cell.startswith(('["', "[{")) else cell
    return cell


def _records(value: Any, key: str) -> list[dict[str, Any]]:
    return [one for one in values_at(value.get(key) if key else value, "[]") if isinstance(one, dict)]


def _region(value: Any, control: Any) -> Region:
    if not isinstance(value, dict):
        return Region(as_text(value))
    text = " ".join(map(as_text, values_at(value, "text[]")))
    labels = (as_text(label) for key in ("labels[]", "choices[]") for label in values_at(value, key))
    start, end = as_text(value.get("start")), as_text(value.get("end"))
    return Region(text, start, end, tuple((as_text(control), label) for label in labels))


def _may_be_text(value: Any) -> bool:
    texts = (_region(one, "").text for one in values_at(value, "[]"))
    return any(text and suffix_of(text.partition("?")[0]) not in MEDIA_SUFFIXES for text in texts)


def _age(record: dict[str, Any], id_key: str) -> tuple[str, str]:
    return as_text(record.get("updated_at") or record.get("created_at")), as_text(record.get(id_key)).zfill(
        12
    )
