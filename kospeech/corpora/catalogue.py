"""The catalogue, which describes each set of JSON labels as data."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from kospeech.config import Settings, validate
from kospeech.config.yaml_file import parse_yaml
from kospeech.corpora.records import WrittenIn
from kospeech.corpora.settings import CorpusSettings, TimeUnit
from kospeech.errors import KospeechError
from kospeech.files.json_files import as_text, values_at
from kospeech.files.text import read_text
from kospeech.text.notation import PairOrder

KeyPaths = Annotated[list[str], BeforeValidator(lambda value: value if type(value) is list else [value])]
FIELDS = "text", "text_file", "audio", "id", "speaker", "start", "end"
OWN_KEYS = "data.json_keys"


class CatalogueEntry(Settings):
    """Each of `FIELDS` has any number of key paths, of which the first that is filled is read."""

    has: KeyPaths = Field(default_factory=list)
    begins: dict[str, str] = Field(default_factory=dict)
    text: KeyPaths = Field(default_factory=list)
    text_file: KeyPaths = Field(default_factory=list)
    audio: KeyPaths = Field(default_factory=list)
    id: KeyPaths = Field(default_factory=list)
    speaker: KeyPaths = Field(default_factory=list)
    start: KeyPaths = Field(default_factory=list)
    end: KeyPaths = Field(default_factory=list)
    time_unit: TimeUnit = "seconds"
    speaker_scope: Literal["corpus", "recording"] = "corpus"
    notation: Literal["ai_hub", "plain"] | None = None
    pair_order: PairOrder | None = None
    note: str = ""

    @model_validator(mode="after")
    def _names_a_text(self) -> Self:
        if not (self.text or self.text_file):
            raise ValueError("it needs the key path of its text or of its text_file.")
        return self

    @cached_property
    def written_in(self) -> WrittenIn | None:
        return WrittenIn(self.notation, self.pair_order) if self.notation or self.pair_order else None

    def fits(self, label: Any) -> bool:
        return (
            any(list(values_at(label, path)) for path in self.text + self.text_file)
            and all(list(values_at(label, path)) for path in self.has)
            and all(first_text(label, [path]).startswith(start) for path, start in self.begins.items())
        )


def first_text(value: Any, paths: list[str]) -> str:
    return next(filter(None, (as_text(next(values_at(value, path), None)) for path in paths)), "")


def load_catalogue(settings: CorpusSettings) -> dict[str, CatalogueEntry]:
    """In the order in which they are tried: the keys that were set, the user's entries, and then ours."""
    own = _read(Path(settings.catalogue)) if settings.catalogue else {}
    entries = own | {
        name: one for name, one in _read(Path(__file__).with_suffix(".yaml")).items() if name not in own
    }
    keys: dict[str, Any] = {field: [path] for field, path in settings.json_keys.plain().items() if path}
    changes = keys | ({"time_unit": settings.time_unit} if settings.time_unit else {})
    if not (settings.json_keys.text or settings.json_keys.text_file):
        changes = changes if keys.keys() & {"start", "end"} else keys
        return {name: entry.model_copy(update=changes) for name, entry in entries.items()}
    # Another text in a known set must not cost its speakers or its times.
    varied = {
        f"{name} with {OWN_KEYS}": entry.model_copy(
            update={"text_file": [], "note": "", "has": entry.has + entry.text[:1]} | keys
        )
        for name, entry in entries.items()
        if keys.keys() == {"text"} and entry.text and items_of(entry.text[0]) == items_of(keys["text"][0])
    }
    return varied | {OWN_KEYS: validate(CatalogueEntry, changes)} | entries


def items_of(path: str) -> str:
    """The part of a key path that leads to its utterances, up to its last `[]`."""
    return "".join(path.rpartition("[]")[:2])


def _read(path: Path) -> dict[str, CatalogueEntry]:
    entries = parse_yaml(read_text(path), str(path)) or {}
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise KospeechError(f"{path}: a catalogue has a name for each set, and under it keys such as `text`.")
    return {
        str(name): validate(CatalogueEntry, entry, f"{path}, entry '{name}'")
        for name, entry in entries.items()
    }
