"""Opening a Whisper as Hugging Face publishes it, in place of a checkpoint."""

from pathlib import Path

from kospeech.checkpoint import Checkpoint
from kospeech.hub import has_any, is_hub_name
from kospeech.inference.loading import PUBLISHED_FORMATS
from kospeech.text.units import TextSettings, save_tokenizer
from kospeech.whisper.library import pretrained_json
from kospeech.whisper.model import OURS, Whisper
from kospeech.whisper.tokens import WhisperTokenizer

UNTUNED = {"pad_to_30s": True, "longest_seconds": 30.0, "notation": "spelling", "test_ids_hash": None}
"""What an export records of its training, with the values for a model that kospeech did not tune."""


@PUBLISHED_FORMATS.register("huggingface")
def open_published(path: Path) -> Checkpoint | None:
    name = path.as_posix()
    # A mistyped path of a checkpoint has the form of a name too, but should not be sent to the hub.
    is_on_hub = (
        is_hub_name(name)
        and path.suffix != ".pt"
        and (name.startswith("openai/") or not path.parent.exists())
    )
    if not (is_on_hub or has_any(path, ("config.json", "adapter_config.json"))):
        return None
    trained = UNTUNED | pretrained_json(name).get(OURS, {})
    model = {"name": "whisper", "pretrained": name, "pad_to_30s": trained.pop("pad_to_30s")}
    config = Whisper.complete({"task": "speech", "plugins": [], "model": model})
    tokenizer = save_tokenizer("whisper", WhisperTokenizer.fit([], TextSettings(**config["text"])))
    corpus = {"store": None, "sources": [], "fingerprint": None, **trained}
    return Checkpoint({}, config, {"tokenizer": tokenizer, "corpus": corpus, "language_model": None})
