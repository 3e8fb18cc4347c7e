"""The migrations of checkpoints and export records. Version 1 gained keys over time, so it may lack any."""

from kospeech.config import merge
from kospeech.formats.cards import card_of, history_of
from kospeech.formats.versions import Record

_TIED = {"shape": {"tie_word_embeddings": True}}
_IMPLIED_BY_MODEL: dict[str, Record] = {
    "whisper": {"adapters_only": False, "base_hash": None, "freeze_embeddings": False, **_TIED}
}
_IMPLIED_BY_ENCODER: dict[str, Record] = {
    "conformer": {"norm": "layer"},
    "whisper": {"cached_pad": False, **_TIED},
}
_IMPLIED_IDENTITY = {
    "model.encoder.norm": "layer",
    "model.adapters_only": False,
    "model.base_hash": None,
    "model.shape.tie_word_embeddings": True,
    "model.encoder.shape.tie_word_embeddings": True,
}


def checkpoint_1_to_2(record: Record) -> Record:
    """Version 1 had the whole config and the whole state of the task, and no card."""
    config, state, training = record["config"], record["task"], record.get("training")
    if config["task"] == "speech":
        config, state = config | {"model": _spelt_out(config["model"])}, _speech_state(config, state)
    if training:
        config = merge({"train": {"update_seconds": None}}, config)
        training = training | {"identity": _IMPLIED_IDENTITY | training["identity"]}
        if training["state"]["planned_with"]:
            training = merge({"state": {"planned_with": {"batching": {"order": "shuffled"}}}}, training)
    history = history_of(config, state, training)
    return {"card": card_of(config, state), "model": record.get("model"), "history": history}


def export_1_to_2(record: Record) -> Record:
    """Version 1 was a checkpoint with no weights, and described an ONNX graph as a CTC model."""
    if record["runtime"] == "onnx":
        model = {"name": "onnx", "live": "encoder" in record["config"]["model"]}
        record = record | {"config": record["config"] | {"model": model}}
    return checkpoint_1_to_2(record) | {"runtime": record["runtime"]}


def _spelt_out(model: Record) -> Record:
    encoder = model.get("encoder")
    if isinstance(encoder, dict):
        model = model | {"encoder": merge(_IMPLIED_BY_ENCODER.get(encoder.get("name", ""), {}), encoder)}
    return merge(_IMPLIED_BY_MODEL.get(model["name"], {}), model)


def _speech_state(config: Record, state: Record) -> Record:
    corpus, criterion = dict(state["corpus"]), config.get("criterion", {})
    ctc_weight = 0 if criterion.get("name") == "cross_entropy" else criterion.get("ctc_weight")
    heads = {0: ["decoder"], 1: ["ctc"]}.get(ctc_weight, ["ctc", "decoder"])
    of_the_model = {key: corpus.pop(key) for key in ("longest_seconds", "notation")}
    implied = {"trained_heads": heads, "hotwords": None, "trained_on": None}
    return implied | state | of_the_model | {"corpus": corpus}
