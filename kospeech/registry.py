"""Components that a config chooses by name."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from pydantic import AfterValidator, BeforeValidator

from kospeech.config import Choice
from kospeech.errors import KospeechError, suggest

T = TypeVar("T")
Entry = TypeVar("Entry")


class Registry(Generic[T]):
    """The classes or functions of one `kind`, in the order of their registration."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._entries: dict[str, T] = {}

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A decorator that makes a class or function available as `name`."""

        def add(entry: Any) -> Any:
            if name in self._entries:
                raise KospeechError(f"The {self.kind} '{name}' is already registered. Pick another name.")
            self._entries[name] = entry
            return entry

        return add

    def __getitem__(self, name: str) -> T:
        if name not in self._entries:
            raise KospeechError(f"Unknown {self.kind} '{name}'. {suggest(name, self._entries)}")
        return self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def key(self) -> AfterValidator:
        """Validate a setting whose value is the name of an entry."""
        return AfterValidator(self._known)

    def section(self, default: str) -> BeforeValidator:
        """Validate a config section with the `Settings` class of the entry that its `name` key chooses."""

        def choose(section: Any) -> Any:
            if isinstance(section, str):
                section = {"name": section}
            if not isinstance(section, dict):
                return section
            section = {"name": default, **section}
            return getattr(self[self._known(str(section["name"]))], "Settings", Choice).model_validate(
                section
            )

        return BeforeValidator(choose)

    def _known(self, name: str) -> str:
        try:
            self[name]
        except KospeechError as error:
            raise ValueError(str(error)) from None  # Which pydantic reports under the setting's key.
        return name
