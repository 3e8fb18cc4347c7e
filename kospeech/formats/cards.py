"""Telling a model's card, which is all that using it needs, from the history of the run that made it."""

from kospeech.formats.versions import Record

NO_CORPUS: Record = {"store": None, "sources": [], "fingerprint": None, "test_ids_hash": None}

_SECTIONS_OF_THE_RUN = {
    *("run", "train", "batching", "loader", "optimizer", "schedule", "criterion"),
    *("augment", "dataset", "audio", "data"),
}
_STATE_OF_THE_RUN = {"corpus", "trained_on"}
_DATA_OF_ANY_CORPUS = {
    *("dev_share", "test_share", "max_held_out", "split_seed", "store_features"),
    *("source", "target", "max_characters"),
}
"""By these, `eval --data` draws the test split that the run did not train on."""


def card_of(config: Record, state: Record) -> Record:
    """From a run's `config` and its task's `state`."""
    settings = {key: config[key] for key in config if key not in _SECTIONS_OF_THE_RUN}
    if data := config.get("data"):
        settings["data"] = {key: data[key] for key in data if key in _DATA_OF_ANY_CORPUS}
    return {"settings": settings} | {key: state[key] for key in state if key not in _STATE_OF_THE_RUN}


def history_of(config: Record, state: Record, training: Record | None) -> Record:
    """All that `card_of` leaves out."""
    return {
        "config": {key: config[key] for key in config if key in _SECTIONS_OF_THE_RUN},
        "state": {key: state[key] for key in state if key in _STATE_OF_THE_RUN},
        "training": training,
    }
