"""Language models for a recogniser's vocabulary: learning one, and keeping it in a file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from kospeech.config import resolve_path
from kospeech.console import say
from kospeech.decoding import NgramModel
from kospeech.decoding.arpa import Arpa, read_arpa
from kospeech.decoding.arpa_scorers import ArpaScorer, arpa_scorer
from kospeech.decoding.counting import Pruning, count_ngrams
from kospeech.decoding.settings import BUILT_IN, TRANSCRIPTS, DecodeSettings
from kospeech.errors import KospeechError
from kospeech.files.outputs import head_of
from kospeech.formats.torch_files import LANGUAGE_MODEL, load_record, save_record
from kospeech.text.units import Tokenizer

LanguageModel = NgramModel | ArpaScorer


def choose_language_model(
    decode: DecodeSettings,
    saved: dict[str, Any] | None,
    tokenizer: Tokenizer,
    transcripts: Callable[[], Iterable[str]] | None = None,
) -> LanguageModel | None:
    """The one that `decode.lm` names. A checkpoint has its own `saved` in it, so that it stands alone."""
    if saved:
        return (
            arpa_scorer(Arpa.from_state(saved["arpa"]), tokenizer, "decode.lm")
            if "arpa" in saved
            else NgramModel.from_state(saved)
        )
    if decode.lm == BUILT_IN:
        raise KospeechError(f"decode.lm={BUILT_IN}, but this model holds no language model. Name a file.")
    if decode.lm != TRANSCRIPTS:
        return None if decode.lm is None else load_language_model(resolve_path(decode.lm), tokenizer)
    if transcripts is None:
        raise KospeechError("decode.lm=transcripts needs the corpus. Open the model with `kospeech.load`.")
    return fit_language_model(transcripts(), tokenizer, decode.lm_order, Pruning())


def fit_language_model(
    texts: Iterable[str], tokenizer: Tokenizer, order: int, pruning: Pruning
) -> NgramModel:
    sentences = map(tokenizer.encode, texts)
    counted = count_ngrams(sentences, len(tokenizer), tokenizer.prompt[-1], tokenizer.end, order, pruning)
    if max(counted.min_counts) > pruning.min_count:
        rules = [
            f"{length}-grams under {least}" for length, least in enumerate(counted.min_counts, 1) if least > 1
        ]
        say(f"To stay within {pruning.max_ngrams:,} n-grams, these counts are left out: {', '.join(rules)}.")
    return NgramModel(counted.levels, len(tokenizer))


def save_language_model(path: Path, model: NgramModel, tokenizer: Tokenizer) -> None:
    save_record(path, LANGUAGE_MODEL, {"tokens": tokenizer.tokens, "ngrams": model.state()})


def load_language_model(path: Path, tokenizer: Tokenizer) -> LanguageModel:
    head = head_of(path) if path.is_file() else b"PK"
    if head.startswith(b"mmap lm "):
        raise KospeechError(
            f"decode.lm: {path} is in KenLM's binary format. Give the ARPA file that it came from."
        )
    if not head.startswith(b"PK"):  # Our own files are zips.
        return arpa_scorer(read_arpa(path), tokenizer, str(path))
    saved = load_record(path, LANGUAGE_MODEL)
    if saved["tokens"] != tokenizer.tokens:
        raise KospeechError(
            f"decode.lm: {path} was made for another vocabulary. Run `kospeech train_lm` for this model."
        )
    return NgramModel.from_state(saved["ngrams"])
