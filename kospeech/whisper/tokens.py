"""Whisper's own byte-level subwords, prompted to transcribe Korean."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.extras import require_extra
from kospeech.hub import has_any
from kospeech.text.units import UNITS, TextSettings, Tokenizer
from kospeech.whisper.library import (
    TOKENIZER_FILES,
    pretrained_json,
    quiet_transformers,
    settings_folder,
)

PROMPT = "<|startoftranscript|>", "<|ko|>", "<|transcribe|>", "<|notimestamps|>"
END = "<|endoftext|>"
BEFORE = "<|startofprev|>"
MAX_CONTEXT = 223
"""In tokens: half of what the decoder can read, less one."""
TIMES, TIME_SECONDS = 1501, 0.02
_BY_SIZE = {51865: "openai/whisper-base", 51866: "openai/whisper-large-v3"}
"""Whose tokenizer a model with so many ids has. Tuned models are often published without it."""


@UNITS.register("whisper")
class WhisperTokenizer(Tokenizer):
    imports_vocabulary = True

    def __init__(self, model: str, size: int, generation: dict[str, Any]) -> None:
        """`model` is the text of a tokenizer.json, and `generation` holds a generation_config.json."""
        require_extra("whisper", "tokenizers")
        import tokenizers

        self.model, self.size, self.generation = model, size, generation
        self._pieces = tokenizers.Tokenizer.from_str(model)
        self._pieces.encode_special_tokens = True  # A transcript that spells one out is only text.
        self.special = {token.content: n for n, token in self._pieces.get_added_tokens_decoder().items()}
        self.start, self.end, self.pad = self.special[PROMPT[0]], self.special[END], self.special[END]
        self.unknown = None
        self.no_speech = self.special.get("<|nospeech|>", self.special.get("<|nocaptions|>"))
        self.first_time = self.special[PROMPT[-1]] + 1
        """The id of 0 seconds. Not every tokenizer.json lists the times."""
        self.writes_times = size >= self.first_time + TIMES

    @classmethod
    def fit(cls, texts: Sequence[str], settings: TextSettings) -> Self:
        if not (name := settings.vocabulary):
            raise KospeechError("text.unit=whisper needs text.vocabulary, such as openai/whisper-base.")
        return cls.published(name, _through_transformers)

    @classmethod
    def published(cls, name: str, read: Callable[[Path], Any]) -> Self:
        config, folder = pretrained_json(name), settings_folder(name)
        generation = {"suppress_tokens": config.get("suppress_tokens")}
        generation |= pretrained_json(name, "generation_config.json")
        if generation.get("is_multilingual") is False:
            raise KospeechError(f"{name} knows only English. Use a multilingual Whisper, with no .en.")
        if not has_any(folder, TOKENIZER_FILES) and (original := _BY_SIZE.get(config["vocab_size"])):
            say(f"{name} has no tokenizer, so that of {original} is used.")
            folder = settings_folder(original)
        try:
            pieces = read(folder)
            whole = all(pieces.token_to_id(token) is not None for token in PROMPT)
        except Exception:  # The tokenizers library raises nothing narrower for a damaged file.
            whole = False
        if not whole:
            raise KospeechError(f"{folder} has no readable Whisper tokenizer. Copy its tokenizer.json there.")
        return cls(pieces.to_str(), config["vocab_size"], generation)

    def state(self) -> dict[str, Any]:
        return {"model": self.model, "size": self.size, "generation": self.generation}

    def write_files(self, folder: Path) -> None:
        """In both forms of `transformers`, because the converter of whisper.cpp reads only the older."""
        (folder / "tokenizer.json").write_text(self.model, "utf-8")
        (folder / "added_tokens.json").write_text(json.dumps(self.special, indent=1), "utf-8")
        self._pieces.model.save(str(folder))

    def __len__(self) -> int:
        return self.size

    @cached_property
    def tokens(self) -> list[str]:  # type: ignore[override]
        """One that is only some of a syllable's bytes shows as a dot."""
        texts = self._pieces.decode_batch([[index] for index in range(self.size)], skip_special_tokens=False)
        return [text.replace("\ufffd", "·").replace(END, "</s>") for text in texts]

    @property
    def prompt(self) -> list[int]:
        return [self.special[token] for token in PROMPT]

    def prompt_after(self, context: str | None) -> list[int]:
        if not (context := " ".join((context or "").split())):
            return self.prompt
        if len(ids := self.encode(context)) > MAX_CONTEXT:
            raise KospeechError(f"decode.prompt has {len(ids):,} tokens, and Whisper takes {MAX_CONTEXT}.")
        return [self.special[BEFORE], *ids, *self.prompt]

    def end_of(self, context: str) -> str:
        ids = self.encode(" ".join(context.split()))
        while len(self.encode(ending := self.decode(ids[-MAX_CONTEXT:]))) > MAX_CONTEXT:
            ids = ids[-MAX_CONTEXT:][1:]  # A word that was cut may now take more tokens.
        return ending

    def token_bytes(self) -> list[bytes]:
        # A byte-level vocabulary shows the printable bytes as themselves, and the others from U+0100 on.
        hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
        as_latin = dict(enumerate(hidden, 256))
        texts = ((self._pieces.id_to_token(index) or "").translate(as_latin) for index in range(self.end))
        return [text.encode("latin-1") for text in texts] + [b""] * (self.size - self.end)

    def encode(self, text: str) -> list[int]:
        # Whisper learnt to put a space before every word, the first one too.
        return self._pieces.encode(f" {text}", add_special_tokens=False).ids

    def encode_timed(self, texts: Sequence[str], seconds: np.ndarray) -> list[int]:
        times = self.first_time + np.rint(seconds / TIME_SECONDS).astype(int).clip(max=TIMES - 1)
        spans = zip(texts, times.tolist(), strict=True)
        ids = [index for text, (start, end) in spans for index in (start, *self.encode(text), end)]
        return ids[1:]  # The first start is 0, and takes the place of the prompt's last token.

    def decode(self, ids: Sequence[int]) -> str:
        text = self._pieces.decode([index for index in ids if index < self.end])
        return " ".join(text.replace("\ufffd", "").split())

    def covers(self, character: str) -> bool:
        return bool(self._emittable[self._pieces.encode(character, add_special_tokens=False).ids].all())

    def emittable(self) -> np.ndarray:
        return self._emittable

    @cached_property
    def _emittable(self) -> np.ndarray:
        """Text, less the symbols that Whisper's makers suppress because subtitles use them for sounds."""
        ids = np.arange(self.size)
        return (ids == self.end) | (ids < self.end) & ~np.isin(ids, self.generation["suppress_tokens"] or [])


def _through_transformers(folder: Path) -> Any:
    """It also reads the older files. A run's vocabulary is known by the text that this gives."""
    with quiet_transformers() as transformers:
        return transformers.WhisperTokenizer.from_pretrained(folder).backend_tokenizer


def read_quickly(folder: Path) -> Any:
    """Importing `transformers` takes longer than all the rest of starting up."""
    import tokenizers

    if not (folder / "tokenizer.json").is_file():
        return _through_transformers(folder)
    pieces = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    pieces.no_padding()
    pieces.no_truncation()
    return pieces
