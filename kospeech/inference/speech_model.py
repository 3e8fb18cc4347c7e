"""A trained speech recogniser, and the one path from its padded features to its hypotheses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from kospeech.audio.features import (
    FRAMES_PER_SECOND,
    FRONT_ENDS,
    HOP_SAMPLES,
    FeatureSection,
    FrontEnd,
    build_front_end,
)
from kospeech.audio.features.live import LiveMel
from kospeech.audio.settings import AudioSettings
from kospeech.checkpoint import Checkpoint
from kospeech.config import Settings, merge, validate
from kospeech.config.settings import Clash
from kospeech.decoding import SEARCHES, DecodeSettings, Hypothesis
from kospeech.decoding.hotwords import HotwordScorer, choose_hotwords
from kospeech.decoding.scorers import ends_in_loop
from kospeech.errors import KospeechError
from kospeech.hardware import decoding_in
from kospeech.inference.backends.loops import Repeating, says_twice
from kospeech.inference.language_models import LanguageModel, choose_language_model
from kospeech.inference.loading import SavedModel, TrainedModel
from kospeech.inference.output.transcript import Alternative, Segment, Word
from kospeech.models import MODELS, Head, Model, ModelSection
from kospeech.models.heads.head import CTC, DECODER, Attender
from kospeech.models.layers import at_least_fp32
from kospeech.models.model import StreamingModel, Window
from kospeech.models.subsampling import FRAMES_IN_A_STEP, SUBSAMPLERS
from kospeech.tensors import Batch, Padded, Plan, fill_batches, longest_first, model_input
from kospeech.text.units import UNITS, Tokenizer, restore_tokenizer

FAMILIAR_STRETCH = 1.25
"""How much longer than its training clips a piece of a recording may be."""
STEP_SECONDS = FRAMES_IN_A_STEP / FRAMES_PER_SECOND
"""Of a streaming model."""
LIVE_CHUNK_SECONDS = 0.64
CANNOT_STREAM = "This model cannot listen live. Train the recipe streaming_small or streaming_ksponspeech."
DOUBTFUL = -1.0
"""A mean score for each token, under which text may have been invented."""


class ModelSettings(Settings):
    """The sections of a config that a trained recogniser needs."""

    audio: AudioSettings = AudioSettings()
    """How files are read."""
    features: FeatureSection = Field(default_factory=dict)  # type: ignore[assignment]
    """The front end, which turns samples into frames."""
    model: ModelSection = Field(default_factory=dict)  # type: ignore[assignment]
    """The network."""
    decode: DecodeSettings = DecodeSettings()
    """The search for the best text."""

    @model_validator(mode="after")
    def _can_listen_live(self) -> Self:
        if not self.streams:
            if self.decode.chunk_seconds:
                message = f"decode.chunk_seconds: {CANNOT_STREAM}"
                raise Clash(message, "decode.chunk_seconds", "model.name", "model.encoder.name")
        elif not issubclass(FRONT_ENDS[self.features.name], LiveMel):
            raise ValueError("A streaming model cannot wait for a clip's end. Set features.name=live_mel.")
        elif (part := getattr(self.model, "subsampler", None)) and not hasattr(
            SUBSAMPLERS[part.name], "step"
        ):
            raise ValueError(f"{part.name} cannot work in chunks. Set model.subsampler.name=conv2d.")
        return self

    @property
    def streams(self) -> bool:
        return MODELS[self.model.name].streams(self.model)

    @property
    def chunk_steps(self) -> int:
        """Those of a live stream."""
        return max(1, round((self.decode.chunk_seconds or LIVE_CHUNK_SECONDS) / STEP_SECONDS))

    @property
    def chunk_frames(self) -> int:
        return self.chunk_steps * FRAMES_IN_A_STEP

    @property
    def window(self) -> Window:
        return MODELS[self.model.name].window(self.model)

    @property
    def head_names(self) -> tuple[str, ...]:
        return MODELS[self.model.name].head_names(self.model)

    def too_long(self, samples: Any) -> Any:
        """Whether the model cannot hear the end of a clip of so many samples. It takes an array, too."""
        return samples // HOP_SAMPLES > self.window.most

    def decoding_plan(self, frames: np.ndarray) -> Plan:
        """Batches of like length, for clips of so many `frames`."""
        max_frames = int(self.decode.batch_seconds * FRAMES_PER_SECOND)
        return fill_batches(longest_first(frames), frames.clip(min=self.window.least), max_frames)


class Recognized(NamedTuple):
    hypotheses: list[Hypothesis]
    """Best first."""
    steps: Tensor
    """[time, size]: the encoder's output for the utterance."""


@dataclass(frozen=True)
class SpeechModel(TrainedModel):
    network: Model
    front_end: FrontEnd
    tokenizer: Tokenizer
    trained_heads: frozenset[str]
    settings: ModelSettings
    language_model: LanguageModel | None = None
    hotwords: HotwordScorer | None = None

    def __post_init__(self) -> None:
        self.tokenizer.prompt_after(self.decode.prompt)  # A wrong one should show before any audio is read.

    @classmethod
    def load(cls, saved: SavedModel) -> Self:
        """It changes nothing in the process: no random state, thread count or allocator."""

        def check(config: dict[str, Any]) -> ModelSettings:
            UNITS[saved.task_state["tokenizer"]["unit"]]  # It may be a plug-in's.
            return validate(
                ModelSettings, {key: config[key] for key in config.keys() & ModelSettings.model_fields}
            )

        settings, state = saved.check(check, saved.config), saved.task_state
        heads = state.get("trained_heads") or _derive_trained_heads(
            settings, saved.config.get("criterion", {})
        )
        try:
            settings.decode.check(heads)
        except ValueError as clash:
            raise KospeechError(str(clash)) from None
        front_end, tokenizer = build_front_end(settings.features), restore_tokenizer(state["tokenizer"])
        language_model = choose_language_model(settings.decode, state["language_model"], tokenizer)
        hotwords = choose_hotwords(settings.decode, state.get("hotwords"), tokenizer)
        kind = MODELS[settings.model.name]
        network = saved.load_network(lambda: kind(settings.model, front_end.size, len(tokenizer)))
        state = state | {"language_model": language_model and language_model.state()}
        state |= {"hotwords": hotwords and hotwords.phrases}
        record = Checkpoint({}, merge(saved.config, settings.plain()), state)
        return cls(
            network, record, front_end, tokenizer, frozenset(heads), settings, language_model, hotwords
        )

    def checkpoint(self) -> Checkpoint:
        whole = super().checkpoint()
        return replace(
            whole, config=whole.config | {"model": self.network.standing_alone(whole.config["model"])}
        )

    @property
    def decode(self) -> DecodeSettings:
        return self.settings.decode

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters(), torch.empty(0)).device

    @property
    def precision(self) -> str:
        return self.decode.precision_on(self.device)

    @property
    def max_seconds(self) -> float:
        """It has not learnt to read anything much longer than it was trained on."""
        familiar = float(np.clip(FAMILIAR_STRETCH * self.record.task["corpus"]["longest_seconds"], 5, 35))
        return min(familiar, self.settings.window.most / FRAMES_PER_SECOND)

    def plan_for(self, clips: Sequence[np.ndarray]) -> list[list[int]]:
        frames = np.array([self.front_end.count_frames(len(clip)) for clip in clips], int)
        return [rows.tolist() for rows in self.settings.decoding_plan(frames)]

    def heard_steps(self, steps: int, frames: int) -> int:
        """How many of the encoder's `steps` hold a clip of so many `frames`, and not the model's own pad."""
        return math.ceil(steps * frames / max(frames, self.settings.window.least))

    @cached_property
    def heads(self) -> dict[str, Head]:
        """Those that were trained."""
        return {name: head for name, head in self.network.named_heads().items() if name in self.trained_heads}

    @property
    def extra_scorers(self) -> list[tuple[float, Any]]:
        """The language model and the hot words that are in use, each with its weight."""
        scorers = (self.decode.lm_weight, self.language_model), (self.decode.hotword_weight, self.hotwords)
        return [(weight, scorer) for weight, scorer in scorers if weight and scorer]

    def head_that_is(self, protocol: type) -> Any:
        """The first trained head that follows `protocol`, or None."""
        return next((head for head in self.heads.values() if isinstance(head, protocol)), None)

    @torch.no_grad()
    def encode(self, batch: Batch) -> Padded:
        batch = model_input(batch.to(self.device), self.front_end)
        with decoding_in(self.device, self.precision):
            if self.decode.chunk_seconds:
                network, steps = cast(StreamingModel, self.network), self.settings.chunk_steps
                encoded = network.encode_in_chunks(batch.source, batch.source_lengths, steps)
            else:
                encoded = self.network.encode(batch.source, batch.source_lengths)
        return encoded.with_values(at_least_fp32(encoded.values))

    @torch.no_grad()
    def search(self, batch: Batch, encoded: Padded | None = None) -> list[list[Hypothesis]]:
        """Each utterance's hypotheses, best first."""
        return self.search_encoded(encoded or self.encode(batch), batch.source_lengths)

    @torch.no_grad()
    def search_encoded(self, encoded: Padded, frames: Tensor) -> list[list[Hypothesis]]:
        decode = self.decode
        limits = (frames * decode.max_tokens_per_second / FRAMES_PER_SECOND).ceil()
        search = SEARCHES[decode.search](decode, self.tokenizer)
        with decoding_in(self.device, self.precision):
            found = search(self.heads, encoded, limits.to(self.device), self.extra_scorers)
            for row, (best, *_) in enumerate(found):
                if self.mean_score(best) < DOUBTFUL and self._hears_no_speech(encoded, row):
                    found[row] = [replace(best, ids=[])]
        return found

    def recognize(self, batch: Batch) -> list[Recognized]:
        """Encode and search. A batch that does not fit in memory is halved."""
        try:
            return self._recognize_at_once(batch) if batch else []
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise KospeechError(f"Out of memory for {batch.ids[0]} alone. Lower decode.beam.") from None
        return [found for half in batch.split(2) for found in self.recognize(half)]

    def transcribe(self, batch: Batch) -> dict[str, str]:
        """The best text of each utterance, by id."""
        texts = (self.tokenizer.decode(found.hypotheses[0].ids) for found in self.recognize(batch))
        return dict(zip(batch.ids, texts, strict=True))

    def segment(
        self, hypotheses: Sequence[Hypothesis], seconds: float, nbest: int = 1, words: Sequence[Word] = ()
    ) -> Segment:
        """Its confidence comes from the score of the search."""
        scores: dict[str, float] = {}
        for hypothesis in hypotheses:  # Different ids can spell the same text.
            scores.setdefault(self.tokenizer.decode(hypothesis.ids), hypothesis.score)
        alternatives = [Alternative(*pair) for pair in scores.items()][:nbest]
        confidence = math.exp(min(0, self.mean_score(hypotheses[0])))
        text, most = next(iter(scores)), self.decode.max_repeats
        repeats = most and (ends_in_loop(hypotheses[0].ids, most) or says_twice(text))
        return (Repeating if repeats else Segment)(text, 0.0, seconds, confidence, list(words), alternatives)

    def mean_score(self, hypothesis: Hypothesis) -> float:
        """For each token, without the length penalty."""
        tokens = len(hypothesis.ids)
        return (hypothesis.score - self.decode.length_penalty * tokens) / (tokens + 1)

    @torch.no_grad()
    def attention_picture(self, batch: Batch, row: int = 0) -> bytes | None:
        """A PNG of where a head looks as it writes the hypothesis for one row, if any head attends."""
        from kospeech.pictures import attention_picture

        if (head := self.head_that_is(Attender)) is None:
            return None
        alone = batch.take([row])
        encoded = self.encode(alone)
        ids, prompt = self.search(alone, encoded)[0][0].ids, self.tokenizer.prompt
        read = torch.tensor([prompt + ids], device=encoded.values.device)
        with decoding_in(self.device, self.precision):
            weights = head.attention_weights(read, encoded)[0, len(prompt) - 1 :].float()
        tokens = [self.tokenizer.tokens[index] for index in [*ids, self.tokenizer.end]]
        frames = min(int(alone.source_lengths), self.settings.window.most)
        steps = self.heard_steps(weights.size(1), frames)
        return attention_picture(weights[:, :steps].cpu().numpy(), tokens, frames / FRAMES_PER_SECOND)

    def _recognize_at_once(self, batch: Batch) -> list[Recognized]:
        encoded = self.encode(batch)
        rows = zip(self.search(batch, encoded), encoded.values, encoded.lengths.tolist(), strict=True)
        return [Recognized(hypotheses, steps[:length]) for hypotheses, steps, length in rows]

    def _hears_no_speech(self, encoded: Padded, row: int) -> bool:
        alone = Padded(encoded.values[row, None], encoded.lengths[row, None])
        chances = (head.no_speech_probability(alone, self.tokenizer) for head in self.heads.values())
        return max(chances) > self.decode.max_no_speech


def _derive_trained_heads(settings: ModelSettings, criterion: dict[str, Any]) -> list[str]:
    """For a checkpoint that does not list them."""
    ctc_weight = 0 if criterion.get("name") == "cross_entropy" else criterion.get("ctc_weight", 0.5)
    return [name for name in settings.head_names if name != {0: CTC, 1: DECODER}.get(ctc_weight)]
