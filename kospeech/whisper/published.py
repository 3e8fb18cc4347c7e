"""The card of a Whisper as Hugging Face publishes it."""

from pathlib import Path

from kospeech.formats.cards import card_of
from kospeech.formats.versions import Record
from kospeech.hub import has_any, is_hub_name
from kospeech.inference.loading import PUBLISHED_FORMATS
from kospeech.models.heads.head import DECODER
from kospeech.text.units import save_tokenizer
from kospeech.whisper.library import pretrained_json
from kospeech.whisper.model import OURS, Whisper
from kospeech.whisper.tokens import WhisperTokenizer, read_quickly

DEFAULT_MODELS = {"cpu": "openai/whisper-small", "cuda": "openai/whisper-large-v3-turbo"}
"""By device, the most accurate that transcribes an hour in a few minutes."""


@PUBLISHED_FORMATS.register("huggingface")
def published_card(path: Path) -> Record | None:
    name = path.as_posix()
    # A mistyped path of a checkpoint has the form of a name too, but should not be sent to the hub.
    is_checkpoint = path.suffix == ".pt" or (path.parent.exists() and not name.startswith("openai/"))
    if not (
        (is_hub_name(name) and not is_checkpoint) or has_any(path, ("config.json", "adapter_config.json"))
    ):
        return None
    tuned = pretrained_json(name).get(OURS, {})
    model = {"name": "whisper", "pretrained": name, "pad_to_30s": tuned.get("pad_to_30s", True)}
    decode = {"batch_seconds": 300.0}  # Nine windows.
    config = Whisper.complete({"task": "speech", "plugins": [], "model": model, "decode": decode})
    learnt = {
        "trained_heads": [DECODER],
        "longest_seconds": tuned.get("longest_seconds", 30.0),
        "notation": tuned.get("notation", "spelling"),
        "tokenizer": save_tokenizer("whisper", WhisperTokenizer.published(name, read_quickly)),
    }
    return card_of(config, learnt | {"language_model": None, "hotwords": None})
