"""Pretrained models, by name from the Hugging Face hub or from a folder."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kospeech.config import resolve_path
from kospeech.console import say
from kospeech.errors import KospeechError

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)


def is_hub_name(name: str) -> bool:
    """Whether it has the form `owner/model`, and is no folder here."""
    return bool(_HUB_NAME.fullmatch(name)) and not resolve_path(name).exists()


def has_any(folder: Path, files: Sequence[str]) -> bool:
    return any((folder / file).is_file() for file in files)


def find_model(name: str, patterns: Sequence[str], any_of: Sequence[str]) -> Path:
    """The model's folder. Files that match `patterns` are downloaded, unless it has `any_of` these files."""
    if not is_hub_name(name):
        return resolve_path(name)
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=list(patterns), local_files_only=True))
        if has_any(folder, any_of):
            return folder
    say(f"Fetching {any_of[0]} of {name} from the Hugging Face hub")
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns)))
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise KospeechError(
            f"Cannot download {name} ({type(error).__name__}), and there is no such folder. Check the name "
            f"and the network. Or run `hf download {name} --local-dir FOLDER` on another machine, and give "
            "that folder in place of the name."
        ) from None
    finally:
        logger.setLevel(level)
