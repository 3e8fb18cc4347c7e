"""The interface of an export format. `export --format` chooses one by name."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from kospeech.files.outputs import OutputGuard
from kospeech.registry import Registry

EXPORT_FORMATS: Registry[type["ExportFormat"]] = Registry("export format")


class ExportFormat(ABC):
    takes: ClassVar[frozenset[str]] = frozenset({"half"})
    """Which of `half` and `int8` it can store its weights in."""
    opens_again: ClassVar[bool] = False
    """Whether `kospeech.load` opens the result, so that it can be checked against its checkpoint."""

    def __init__(self, out: Path, half: bool = False, int8: bool = False) -> None:
        """With `half`, the weights are stored in fp16. With `int8`, the large ones are stored in 8 bits."""
        self.out, self.half, self.int8 = out, half, int8

    @abstractmethod
    def claim(self, guard: OutputGuard) -> None:
        """Claim from `guard` every file that `write` will write. It is called before the model is loaded."""

    @abstractmethod
    def write(self, model: Any) -> None:
        """`model` has a `card` and a `network`. A recogniser's is a `SpeechModel`. It is left as it was."""
