"""Writing a Whisper as the folder that `transformers` loads."""

import json
from pathlib import Path
from typing import Any

from kospeech.config import merge
from kospeech.console import warn
from kospeech.errors import KospeechError
from kospeech.export import EXPORT_FORMATS, ExportFormat
from kospeech.export.contents import card_for_others
from kospeech.export.folder import RuntimeExport, claim_files, staged
from kospeech.extras import require_extra
from kospeech.files.outputs import OutputGuard
from kospeech.formats.versions import Record
from kospeech.inference import SpeechModel
from kospeech.whisper.alignment import alignment_heads
from kospeech.whisper.library import quiet_transformers
from kospeech.whisper.model import OURS, Whisper
from kospeech.whisper.tokens import END, WhisperTokenizer

_EXPORTED_FILES = (
    "config.json",
    "added_tokens.json",
    "generation_config.json",
    "merges.txt",
    "model.safetensors",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)
_OF_THE_TOKENS = (
    "lang_to_id",
    "task_to_id",
    "suppress_tokens",
    "prev_sot_token_id",
    "max_initial_timestamp_index",
)
"""What an export takes from a published generation config. The rest is its publisher's way of searching."""


@EXPORT_FORMATS.register("huggingface")
class HuggingFaceExport(ExportFormat):
    opens_again = True

    def claim(self, guard: OutputGuard) -> None:
        claim_files(guard, self.out, _EXPORTED_FILES)

    def write(self, model: SpeechModel) -> None:
        if not isinstance(model.network, Whisper):
            raise KospeechError("Only a Whisper model has a Hugging Face format. Leave out --format.")
        with staged(self.out) as folder, quiet_transformers() as transformers:
            _write_files(transformers, model, folder, self.half)
        _warn_of_pad(model)


@EXPORT_FORMATS.register("ctranslate2")
class CTranslate2Export(RuntimeExport):
    runtime, takes = "ctranslate2", frozenset({"half", "int8"})
    files = "model.bin", "config.json", "vocabulary.json", "tokenizer.json", "preprocessor_config.json"

    def claim(self, guard: OutputGuard) -> None:
        require_extra("ctranslate2", "ctranslate2")
        super().claim(guard)

    def card(self, model: SpeechModel) -> Record:
        if not isinstance(model.network, Whisper):
            raise KospeechError("Only a Whisper has a CTranslate2 format. For a CTC head, use --format onnx.")
        if model.card.language_model or model.settings.length_penalty:
            warn("CTranslate2's search takes no decode.lm or decode.length_penalty, so they are left out.")
        left_out = {"lm": None, "length_penalty": 0.0, "ctc_weight": None, "precision": "auto"}
        return merge(card_for_others(model.card), {"settings": {"decode": left_out}, "language_model": None})

    def write_files(self, model: SpeechModel, folder: Path) -> None:
        from kospeech.whisper.ctranslate2_converter import Converter

        standard = folder.with_name("standard")
        with quiet_transformers() as transformers:
            _write_files(transformers, model, standard, half=False)
            converter = Converter(str(standard), copy_files=list(self.files[-2:]))
            if self.int8:
                converter.write_int8(folder)
            else:
                converter.convert(str(folder), quantization="float16" if self.half else None, force=True)
        _warn_of_pad(model)


def _warn_of_pad(model: SpeechModel) -> None:
    if not model.card.window.least:
        warn(
            "Other tools will add the pad that this model was tuned without: see model.pad_to_30s. On short "
            "clips they are then many times slower than kospeech."
        )


def _write_files(transformers: Any, speech_model: SpeechModel, folder: Path, half: bool) -> None:
    model, tokenizer, card = speech_model.network, speech_model.tokenizer, speech_model.card
    assert isinstance(model, Whisper) and isinstance(tokenizer, WhisperTokenizer)
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), tokenizer.end)
    ids["decoder_start_token_id"] = tokenizer.start
    trained = {"pad_to_30s": model.settings.pad_to_30s} | card.model_dump(
        include={"longest_seconds", "notation"}
    )
    sizes = model.settings.shape.plain() | {"vocab_size": len(tokenizer)}
    config = transformers.WhisperConfig(**sizes, **ids, **{OURS: trained})
    standard = transformers.WhisperForConditionalGeneration(config)
    standard.load_state_dict(model.standard_weights())
    _, korean, transcribe, no_timestamps = tokenizer.prompt
    needed = {
        "is_multilingual": True,
        "lang_to_id": {"<|ko|>": korean},
        "task_to_id": {"transcribe": transcribe},
        "no_timestamps_token_id": no_timestamps,
        "max_length": config.max_target_positions,
    }
    # Our search never ends before the first token, but not every published model asks others for that.
    not_first = {*(tokenizer.generation.get("begin_suppress_tokens") or ()), tokenizer.end}
    chosen = {
        "language": "ko",
        "task": "transcribe",
        "begin_suppress_tokens": sorted(not_first),
        "alignment_heads": alignment_heads(
            tokenizer.generation, config.decoder_layers, config.decoder_attention_heads
        ),
        "forced_decoder_ids": None,
    }
    published = {key: value for key, value in tokenizer.generation.items() if key in _OF_THE_TOKENS}
    standard.generation_config = transformers.GenerationConfig(**needed | published | ids | chosen)
    (standard.half() if half else standard).save_pretrained(folder)
    transformers.WhisperFeatureExtractor(feature_size=sizes["num_mel_bins"]).save_pretrained(folder)
    _write_tokenizer(tokenizer, folder)


def _write_tokenizer(tokenizer: WhisperTokenizer, folder: Path) -> None:
    tokenizer.write_files(folder)
    controls = [token for token, n in tokenizer.special.items() if n <= tokenizer.prompt[-1]]
    settings = {
        "tokenizer_class": "WhisperTokenizer",
        "processor_class": "WhisperProcessor",
        "additional_special_tokens": sorted(controls, key=tokenizer.special.__getitem__),
        **dict.fromkeys(("bos_token", "eos_token", "pad_token", "unk_token"), END),
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=1), "utf-8")
