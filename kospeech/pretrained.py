"""Pretrained models, by name from the Hugging Face hub or from a folder."""

import json
import logging
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kospeech.config import resolve_path
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.text import read_text

_NEEDED = "config.json", "tokenizer.json", "model.safetensors"
_WANTED = [*_NEEDED, "*_config.json", "vocab.json", "merges.txt", "model.*.index.json", "model-*.safetensors"]


def import_transformers() -> Any:
    _require_extra()
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@cache
def pretrained_folder(name: str) -> Path:
    """Where the model's files are. The network is used only if they are not in the hub's cache."""
    _require_extra()
    folder = resolve_path(name)
    if folder.exists() or name.startswith((".", "~", "/")) or name.count("/") != 1:
        if not (folder / "config.json").is_file():
            raise KospeechError(
                f"{folder} is not a folder with a config.json. Give a Hugging Face model's folder, or a name "
                "such as openai/whisper-base."
            )
        return folder
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=_WANTED, local_files_only=True))
        if all((folder / file).is_file() for file in _NEEDED):
            return folder
    say(f"Fetching {name} from the Hugging Face hub")
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, allow_patterns=_WANTED))
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise KospeechError(
            f"Cannot download {name} ({type(error).__name__}), and there is no such folder. Check the name "
            f"and the network. Or run `hf download {name} --local-dir FOLDER` on another machine, and give "
            "that folder in place of the name."
        ) from None


def pretrained_json(name: str, file: str = "config.json") -> dict[str, Any]:
    """One of the model's files of settings. One that is absent is empty."""
    path = pretrained_folder(name) / file
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise KospeechError(f"{path} is not a JSON object ({error}). Download the model again.") from None


def _require_extra() -> None:
    if missing := [package for package in ("transformers", "peft") if find_spec(package) is None]:
        raise KospeechError(
            f"Whisper needs {' and '.join(missing)}. Install the extra kospeech[whisper]: in a checkout, "
            "run `pip install -e '.[whisper]'`."
        )
