"""The back end that runs a Whisper in CTranslate2, on the real frames of each clip."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import say, warn
from kospeech.decoding import Hypothesis
from kospeech.decoding.scorers import before_loop
from kospeech.errors import KospeechError
from kospeech.extras import require_extra
from kospeech.hardware import pick_device
from kospeech.inference import CardBackend, ModelCard, SavedModel, Segment, Word
from kospeech.inference.backends.backend import DOUBTFUL, RUNTIMES
from kospeech.inference.hints import Hints, hints_of
from kospeech.inference.word_times import group_words, without_pauses
from kospeech.models.heads.head import TokenSpan
from kospeech.tensors import Padded
from kospeech.whisper.model import in_window
from kospeech.whisper.tokens import MAX_CONTEXT, WhisperTokenizer


class _CannotRun(KospeechError):
    pass


@RUNTIMES.register("ctranslate2")
class CTranslate2Backend(CardBackend):
    """CTranslate2 takes no mask. So each clip is encoded alone, and only the search is batched."""

    tokenizer: WhisperTokenizer

    def __init__(self, card: ModelCard, folder: Path, device: torch.device) -> None:
        import ctranslate2

        emulated = card.decode.model_copy(update={"max_repeats": None, "hotwords": None})
        super().__init__(card.changed(decode=emulated), frozenset({"beam", "align", "hints"}))
        self.card, self.settings, self._folder = card, card.decode, folder
        if self.settings.length_penalty or self.settings.precision != "auto":
            key = "length_penalty" if self.settings.length_penalty else "precision"
            raise KospeechError(f"decode.{key} has no effect with a CTranslate2 export. Remove it.")
        with self._explaining_errors():
            self.whisper = ctranslate2.models.Whisper(
                str(folder),
                device.type,
                device_index=device.index or 0,
                intra_threads=torch.get_num_threads(),
            )
            if device.type == "cuda":  # It looks for its own CUDA libraries only when it first computes.
                self.whisper.encode(_stored(np.zeros((1, self.whisper.n_mels, 2), np.float32)), to_cpu=True)
        self._own_context = self._context()
        self._unwritable = np.flatnonzero(~self.tokenizer.emittable()).tolist()

    @classmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        require_extra("ctranslate2", "ctranslate2")
        device = pick_device(saved.device)
        try:
            return cls(card, saved.path, device)
        except _CannotRun as error:
            if saved.device != "auto" or device.type == "cpu":
                raise
            warn(f"CTranslate2 cannot use the GPU ({error.__context__}), so the CPU is used instead.")
        return cls(card, saved.path, torch.device("cpu"))

    def decode_batch(self, clips: Sequence[np.ndarray], nbest: int, timed: bool) -> Iterator[Segment]:
        # In fp32 a clip must get the same text in any batch, so there it is never padded.
        is_exact = self.whisper.compute_type == "float32" and not self.card.window.least
        for _, group in groupby(
            clips, lambda clip: (hints_of(clip), is_exact and (self._frames(clip) + 1) // 2)
        ):
            with self._explaining_errors():
                encoded = self._as_batch(list(map(self._encode, batch := list(group))))
                found = self._search(encoded, batch)
                words = self._words(encoded, batch, found) if timed else [[] for _ in batch]
            for clip, hypotheses, own in zip(batch, found, words, strict=True):
                yield self.segment(hypotheses, len(clip) / SAMPLE_RATE, nbest, own)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, MemoryError) as error:
            raise _CannotRun(
                f"CTranslate2 cannot run {self._folder} ({error}). If its files are whole, try "
                "train.device=cpu or a lower decode.batch_seconds."
            ) from None

    def _encode(self, clip: np.ndarray) -> np.ndarray:
        """[steps, size]"""
        frames = torch.from_numpy(self.front_end.extract(clip)).float()
        features = Padded(frames[None], torch.tensor([len(frames)]))
        features = features.with_values(self.front_end.normalize(features.values, features.valid))
        mels = in_window(features, self.card.window).values.mT.contiguous()
        steps = self.whisper.encode(_stored(mels.numpy()), to_cpu=True)
        return np.array(steps.to(type(steps.dtype).float32))[0]

    def _as_batch(self, encoded: list[np.ndarray]) -> Any:
        """Each clip is padded with the mean of its steps, which stands in for a mask.

        Attention's score for that step is the mean of its scores, so it gets little of the weight.
        """
        longest = max(map(len, encoded))
        longest += longest == self.front_end.size  # CTranslate2 would take that shape for features.
        return _stored(np.stack([np.pad(one, ((0, longest - len(one)), (0, 0)), "mean") for one in encoded]))

    def _search(self, encoded: Any, clips: list[np.ndarray]) -> list[list[Hypothesis]]:
        settings, hints = self.settings, hints_of(clips[0])
        prompt, beam = self._prompt_with(hints), max(settings.beam, hints.beam)
        limits = [
            math.ceil(self._frames(clip) * settings.max_tokens_per_second / FRAMES_PER_SECOND)
            for clip in clips
        ]
        # It writes no more than half of `max_length`, or than the prompt leaves.
        max_length = max(2 * max(limits), len(prompt) + max(limits))
        results = self.whisper.generate(
            encoded,
            [prompt] * len(clips),
            beam_size=beam,
            num_hypotheses=beam,
            length_penalty=1,
            max_length=min(max_length, self.card.model.shape.max_target_positions),  # type: ignore[attr-defined]
            suppress_tokens=self._unwritable,
            return_scores=True,
            return_no_speech_prob=True,
        )
        return list(map(self._hypotheses, results, limits))

    def _hypotheses(self, result: Any, limit: int) -> list[Hypothesis]:
        """CTranslate2 gives each one's score for a token, and ours is the sum."""
        found = [
            Hypothesis(before_loop(ids[:limit], self.settings.max_repeats), score * len(ids))
            for ids, score in zip(result.sequences_ids, result.scores, strict=True)
        ]
        is_doubtful = found[0].score / (len(result.sequences_ids[0]) + 1) < DOUBTFUL
        if is_doubtful and result.no_speech_prob > self.settings.max_no_speech:
            return [Hypothesis([], found[0].score)]
        return found

    def _words(
        self, encoded: Any, clips: list[np.ndarray], found: list[list[Hypothesis]]
    ) -> list[list[Word]]:
        texts, frames = [best.ids for best, *_ in found], [max(2, self._frames(clip)) for clip in clips]
        words = []
        paths = self.whisper.align(encoded, self.tokenizer.prompt[:-1], texts, frames)
        for ids, path, clip, count in zip(texts, paths, clips, frames, strict=True):
            edges = dict(reversed(path.alignments))  # The first step of each token.
            starts = [edges.get(place, count // 2) for place in range(len(ids) + 1)]
            spans = list(map(TokenSpan, ids, starts, starts[1:], path.text_token_probs))
            step_seconds = len(clip) / SAMPLE_RATE / (count // 2)
            words.append(without_pauses(group_words(spans, self.tokenizer, step_seconds), clip))
        return words

    def _frames(self, clip: np.ndarray) -> int:
        return min(self.front_end.count_frames(len(clip)), self.card.window.most)

    def _prompt_with(self, hints: Hints) -> list[int]:
        context = hints.prompt or self._own_context
        if hints.hotwords:
            context = self.tokenizer.end_of(f"{context} {', '.join(hints.hotwords.phrases)},")
        return self.tokenizer.prompt_after(context)

    def _context(self) -> str:
        """The prompt, and after it as many of the hot words as fit, the heaviest first."""
        context, phrases = (
            self.settings.prompt or "",
            self.card.hotwords.phrases if self.card.hotwords else {},
        )
        if phrases:
            say("CTranslate2's search takes no scorer, so the hot words are given to Whisper as its prompt.")
        for count, phrase in enumerate(sorted(phrases, key=lambda phrase: -phrases[phrase])):
            if len(self.tokenizer.encode(longer := f"{context} {phrase},".lstrip())) > MAX_CONTEXT:
                warn(f"Only {count:,} of the {len(phrases):,} hot words fit. The checkpoint takes them all.")
                break
            context = longer
        return context


def _stored(values: np.ndarray) -> Any:
    import ctranslate2

    return ctranslate2.StorageView.from_array(values)
