"""The record by which kospeech opens the folder of an export for another runtime."""

import json
from pathlib import Path

from kospeech.errors import KospeechError
from kospeech.files.text import read_text
from kospeech.files.writing import write_text
from kospeech.formats.checkpoints import Checkpoint
from kospeech.formats.migrations import export_1_to_2
from kospeech.formats.torch_files import load_record, save_record
from kospeech.formats.versions import Format, Record

EXPORT = Format("export record", (export_1_to_2,))
CARD, TABLES = "kospeech.json", "kospeech.pt"
_TABLES = "tokenizer", "language_model"
"""The parts of a card that are too long for people to read."""
_READABLE = {"settings", "trained_heads", "longest_seconds", "notation", "hotwords"}


def save_export(folder: Path, runtime: str, card: Record) -> None:
    readable = {key: card[key] for key in card if key in _READABLE}
    write_text(folder / CARD, json.dumps(EXPORT.stamp | readable, ensure_ascii=False, indent=2) + "\n")
    tables = {key: card[key] for key in _TABLES}
    save_record(
        folder / TABLES, EXPORT, {"runtime": runtime, "tables": tables, "card": None, "history": None}
    )


def load_export(folder: Path) -> tuple[str, Checkpoint]:
    """Its runtime, and a checkpoint with no weights."""
    record = load_record(folder / TABLES, EXPORT)
    card = record["card"] or _read_card(folder / CARD) | record["tables"]
    return record["runtime"], Checkpoint(card, {}, record["history"])


def _read_card(path: Path) -> Record:
    try:
        card = json.loads(read_text(path))
    except ValueError as error:
        raise KospeechError(f"{path} is not JSON ({error}). Export the model again.") from None
    if not EXPORT.is_of(card) or not card.keys() >= _READABLE or not isinstance(card["settings"], dict):
        raise KospeechError(f"{path} is not the card of an export. Export the model again.")
    return {key: card[key] for key in _READABLE}
