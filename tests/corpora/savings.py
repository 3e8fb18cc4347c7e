"""The ways in which people save and pack the same files."""

import csv
import io
import json
import unicodedata
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

RATE = 16000


@dataclass(frozen=True)
class Saving:
    """A way of saving the same files."""

    encoding: str = "utf-8"
    newline: str = "\n"
    text_form: str = "NFC"
    name_form: str = "NFC"
    slash: str = "/"
    upper_case_suffixes: bool = False
    litter: bool = False

    def text(self, path: Path, text: str, encoding: str | None = None) -> None:
        text = unicodedata.normalize(self.text_form, text).replace("\n", self.newline)
        self.bytes(path, text.encode(encoding if encoding and self == Saving() else self.encoding))

    def lines(self, path: Path, lines) -> None:
        self.text(path, "".join(f"{line}\n" for line in lines))

    def json(self, path: Path, value) -> None:
        self.text(path, json.dumps(value, ensure_ascii=False, indent=1))

    def table(self, path: Path, rows, separator: str = ",") -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
        self.text(path, text.getvalue())

    def audio(self, path: Path, samples: np.ndarray) -> None:
        if path.suffix == ".pcm":
            self.bytes(path, samples.tobytes() + b"\0" * ("_E" in path.name))
        else:
            data = io.BytesIO()
            soundfile.write(data, samples, RATE, format=path.suffix[1:])
            self.bytes(path, data.getvalue())

    def bytes(self, path: Path, data: bytes) -> None:
        known = next(parent for parent in path.parents if parent.exists())
        path = known / unicodedata.normalize(self.name_form, str(path.relative_to(known)))
        path = path.with_suffix(path.suffix.upper()) if self.upper_case_suffixes else path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if self.litter:
            (path.parent / "__MACOSX").mkdir(exist_ok=True)
            for name in (f"._{path.name}", f"__MACOSX/{path.name}", ".DS_Store"):
                (path.parent / name).write_bytes(b"\0\5\26\7")

    def path(self, written: str) -> str:
        return written.replace("/", self.slash)


SAVINGS = {
    "clean": Saving(),
    "bom_crlf": Saving(encoding="utf-8-sig", newline="\r\n"),
    "cp949_backslashes": Saving(encoding="cp949", slash="\\"),
    "utf16": Saving(encoding="utf-16", newline="\r\n"),
    "blank_lines": Saving(newline="\n\n"),
    "decomposed_text": Saving(text_form="NFD"),
    "decomposed_names": Saving(name_form="NFD", litter=True),
    "upper_case_suffixes": Saving(upper_case_suffixes=True),
}


def zipped(folder: Path, archive: Path, slice_bytes: int | None = None) -> Path:
    """Pack `folder`, and return the zip, or its first slice."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as packed:
        for file in sorted(folder.rglob("*")):
            packed.write(file, file.relative_to(folder))
    archive.parent.mkdir(parents=True, exist_ok=True)
    if slice_bytes is None:
        archive.write_bytes(data.getvalue())
        return archive
    for offset in range(0, data.tell(), slice_bytes):
        Path(f"{archive}.part{offset}").write_bytes(data.getvalue()[offset : offset + slice_bytes])
    return Path(f"{archive}.part0")
