"""Pretrained models, by name from the Hugging Face hub or from a folder."""

import logging
import re
from collections.abc import Sequence
from itertools import product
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


def find_model(name: str, *forms: Sequence[str]) -> Path:
    """The model's folder, with all its files of one of the `forms`, which are lists of patterns.

    A form that is already here is taken. Otherwise the first that the model has is downloaded.
    """
    if not is_hub_name(name):
        return resolve_path(name)
    for fetch, patterns in product((_already_here, _download), forms):
        if (folder := fetch(name, list(patterns))) and any(any(folder.glob(one)) for one in patterns):
            break
    assert folder
    return folder


def _already_here(name: str, patterns: list[str]) -> Path | None:
    import huggingface_hub as hub

    try:
        hub.get_cached_repo_tree(
            name
        )  # Without this list, the client takes any part of a model for the whole.
        return Path(hub.snapshot_download(name, allow_patterns=patterns, local_files_only=True))
    except (OSError, ValueError, hub.errors.CachedRepoTreeNotFoundError):
        return None


def _download(name: str, patterns: list[str]) -> Path:
    import huggingface_hub as hub

    say(f"Fetching {patterns[0]} of {name} from the Hugging Face hub")
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return Path(hub.snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise KospeechError(_explain(name, error)) from None
    finally:
        logger.setLevel(level)


def _explain(name: str, error: BaseException) -> str:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    causes = error, error.__cause__  # With a part of the model in the cache, the client wraps the error.
    if any(isinstance(cause, GatedRepoError) for cause in causes):
        return (
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, and then run "
            "`hf auth login`."
        )
    if any(isinstance(cause, RepositoryNotFoundError) for cause in causes):
        return (
            f"There is no folder {name}, and the Hugging Face hub shows you no such model. Check the name. "
            "If the model is private, run `hf auth login`."
        )
    cause = getattr(error, "strerror", None) or type(error).__name__
    return (
        f"Cannot download {name} ({cause}). Check the network and the disk, and run the same command again. "
        f"Or run `hf download {name} --local-dir FOLDER` on another machine, and give that folder in place "
        "of the name."
    )
