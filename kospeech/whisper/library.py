"""What Whisper needs from outside: the `transformers` library, and the files of a published model."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from kospeech.errors import KospeechError
from kospeech.extras import require_extra
from kospeech.files.text import read_text
from kospeech.hub import find_model

_SETTINGS = "tokenizer.json", "*config.json", "vocab.json", "merges.txt", "*_tokens*.json"
TOKENIZER_FILES = "tokenizer.json", "vocab.json"
_WEIGHTS = [
    (f"{stem}.{ending}", f"{stem}-*-of-*.{ending}", f"{stem}.{ending}.index.json")
    for stem, ending in (("model", "safetensors"), ("pytorch_model", "bin"))
]
"""The forms in which weights are published: whole, or as shards with an index. The first is preferred."""


def import_transformers() -> Any:
    _require_extra()
    import transformers

    return transformers


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """Give the library with its notices and bars turned off, and then put them back as they were."""
    transformers = import_transformers()
    logs = transformers.logging
    verbosity, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield transformers
    finally:
        logs.set_verbosity(verbosity)
        if had_bars:
            logs.enable_progress_bar()


@cache
def settings_folder(name: str) -> Path:
    """The model's folder, with all its small files. Its weights may not be there yet."""
    _require_extra()
    folder = find_model(name, _SETTINGS)
    if (folder / "config.json").is_file():
        return folder
    if (folder / "adapter_config.json").is_file():
        raise KospeechError(
            f"{name} holds only PEFT adapters. Merge them into their base model with PEFT's "
            "`merge_and_unload`, save the result, and give that folder."
        )
    raise KospeechError(
        f"{folder} is not a folder with a config.json. Give a Hugging Face model's folder, or a name "
        "such as openai/whisper-base."
    )


@cache
def weight_files(name: str) -> list[Path]:
    """Only one form of the weights is downloaded, and none if either is already here."""
    folder = find_model(name, *_WEIGHTS)
    for whole, shards, _ in _WEIGHTS:
        if files := sorted([*folder.glob(whole), *folder.glob(shards)]):
            return files
    raise KospeechError(
        f"{name} has no weights. Use a model with a model.safetensors or a pytorch_model.bin."
    )


def pretrained_folder(name: str) -> Path:
    """The model's folder, with its weights."""
    settings_folder(name)
    return weight_files(name)[0].parent


def pretrained_json(name: str, file: str = "config.json") -> dict[str, Any]:
    """One of the model's files of settings. One that is absent is empty."""
    path = settings_folder(name) / file
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise KospeechError(f"{path} is not a JSON object ({error}). Download the model again.") from None


def _require_extra() -> None:
    require_extra("whisper", "transformers", "peft")
