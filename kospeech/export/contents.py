"""What goes into an export. People hand it to others, so it says nothing of the corpus or the run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kospeech.checkpoint import Checkpoint
from kospeech.config import merge
from kospeech.console import say
from kospeech.decoding.settings import BUILT_IN, TRANSCRIPTS
from kospeech.inference import SavedModel

_OF_THE_RUN = {"run", "train", "batching", "loader", "optimizer", "schedule", "augment", "dataset", "audio"}
_OF_ANY_CORPUS = {
    *("dev_share", "test_share", "max_held_out", "split_seed", "store_features"),
    *("source", "target", "max_characters"),
}
"""Of the `data` section. By these, `eval --data` draws the test split that the run did not train on."""
_NAMING_FILES = {"lm", "hotwords", "pretrained", "vocabulary"}
_NO_CORPUS: dict[str, Any] = {"store": None, "sources": [], "fingerprint": None, "test_ids_hash": None}


def without_unnamed_language_model(saved: SavedModel) -> SavedModel:
    """Its n-grams spell out the text that it learnt, so it goes in only if the command names it."""
    own = saved.config.get("decode", {}).get("lm")
    if own is None or "decode.lm" in saved.changed_keys:
        return saved
    name = TRANSCRIPTS if own == TRANSCRIPTS else BUILT_IN
    say(
        "The language model is left out, because anyone with the export could read its sentences. The export "
        f"will make more errors without it. To include it, add decode.lm={name}."
    )
    # The length penalty is there to offset the language model.
    return replace(saved, changes=merge({"decode": {"lm": None, "length_penalty": 0.0}}, saved.changes))


def without_history(record: Checkpoint) -> Checkpoint:
    config = {key: section for key, section in record.config.items() if key not in _OF_THE_RUN}
    config["plugins"] = [Path(name).name for name in config["plugins"]]
    if data := config.get("data"):
        config["data"] = {key: value for key, value in data.items() if key in _OF_ANY_CORPUS}
    task = {key: value for key, value in record.task.items() if key != "trained_on"}
    if corpus := task.get("corpus"):
        task["corpus"] = corpus | _NO_CORPUS
    return Checkpoint({}, _without_file_names(config), task)


def _without_file_names(section: dict[str, Any]) -> dict[str, Any]:
    """What those files held is in the export."""
    inner = {key: _without_file_names(value) for key, value in section.items() if isinstance(value, dict)}
    return section | inner | {key: BUILT_IN for key in _NAMING_FILES if isinstance(section.get(key), str)}
