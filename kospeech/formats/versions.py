"""A format's chain of migrations, which a record passes through as it is read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError

Record = dict[str, Any]


@dataclass(frozen=True)
class Format:
    kind: str
    migrations: tuple[Callable[[Record], Record], ...] = ()
    """The first makes version 2 of version 1, and so on. They work in memory, and change no file."""

    @property
    def stamp(self) -> Record:
        """What a new record begins with."""
        return {"format": f"kospeech-{self.kind}", "version": len(self.migrations) + 1}

    def is_of(self, record: Any) -> bool:
        return isinstance(record, dict) and record.get("format") == self.stamp["format"]

    def current(self, record: Record, path: Path) -> Record:
        """`record`, which was read from `path`, as the current version has it."""
        version, newest = record.get("version", 0), self.stamp["version"]
        if version not in range(1, newest + 1):
            raise KospeechError(
                f"{path} has format version {version}, and this kospeech reads up to {newest}. "
                "Upgrade kospeech."
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                record = migrate(record)
        except (LookupError, TypeError, AttributeError) as error:
            raise KospeechError(f"{path} is not a whole kospeech {self.kind} ({error!r}).") from None
        return record | self.stamp
