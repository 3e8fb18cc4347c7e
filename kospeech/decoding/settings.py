"""The `decode` section of a config."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

import torch
from pydantic import Field

from kospeech.config import PathText, Settings, Share
from kospeech.config.settings import Clash
from kospeech.decoding.search import SEARCHES
from kospeech.hardware import Precision, pick_precision
from kospeech.models.heads.head import CTC, HeadWeights, describe_lack, weigh_heads

TRANSCRIPTS, BUILT_IN = "transcripts", "built-in"
_ABILITIES = {
    "beam": "beam",
    "length_penalty": "beam",
    "ctc_weight": "scorers",
    "head_weights": "scorers",
    "lm": "scorers",
    "max_repeats": "scorers",
    "hotwords": "scorers",
    "prompt": "beam",
}
"""What a search or a back end must be able to do for each of these settings to have an effect."""


class SearchSettings(Settings):
    """What every task's search has."""

    beam: int = Field(1, ge=1)
    """How many hypotheses the search keeps. A wider beam makes fewer errors, and is slower."""
    length_penalty: float = 0.0
    """This is added to the score for each token. A positive value favours longer text, which offsets a
    language model's preference for short text. At 0, a pretrained decoder that tends to end early has its
    texts ranked by their mean score for a token."""
    max_repeats: int | None = Field(None, ge=2)
    """A hypothesis ends once it has said a phrase so many times in a row, over at least 10 tokens. A clip
    whose text repeats a phrase is then decoded again in parts, so that no speech is lost. A pretrained
    recogniser gets 3."""
    precision: Precision = "auto"
    """With `auto`, a GPU decodes in bf16 or fp16, as it trains, and a CPU decodes in fp32. Only in fp32 does
    a clip get the same text in every batch. The scores of the search are always summed in fp32."""

    def precision_on(self, device: torch.device) -> str:
        if self.precision == "fp32" or (self.precision in ("auto", "int8") and device.type == "cpu"):
            return "fp32"
        return pick_precision(self.precision, device, "decode.precision")

    def weigh(self, heads: Collection[str]) -> dict[str, float]:
        """The weight in the search of each of the trained `heads` that takes part in it."""
        return dict.fromkeys(heads, 1.0)


class DecodeSettings(SearchSettings):
    precision: Precision | Literal["int8"] = "auto"  # type: ignore[assignment]
    """With `auto`, a GPU decodes in bf16 or fp16, as it trains. A CPU decodes in fp32, or with the cached pad
    in int8. Only in fp32 does a clip get the same text in every batch. Scores are always summed in fp32."""
    cached_pad: bool = True
    """Whether a pretrained model that needs a 30-second pad reuses one stored pad for all clips. That is
    many times faster on short clips, and changes a few texts."""
    search: Annotated[str, SEARCHES.key()] = "beam"
    """`beam` adds up the scores of the heads and a language model. `ctc_greedy` takes the likeliest token of
    every step. It is the fastest, and takes no beam, weights or language model."""
    ctc_weight: Share | None = None
    """CTC's share of the score, and the decoder has the rest. Null means 0.5 if both heads were trained."""
    head_weights: HeadWeights = Field(default_factory=dict)
    """The weights of heads by name, which take precedence. An extra head that is not named has 0."""
    lm: PathText | None = None
    """A language model from `kospeech train_lm`, an ARPA file, or `transcripts` to learn one from the
    training split. With `built-in`, it is the one that a checkpoint or an export holds."""
    lm_order: int = Field(5, ge=1, le=12)
    """The length of the n-grams for `lm: transcripts`. Jamo need about twice the order that syllables do."""
    lm_weight: float = Field(0.3, ge=0)
    """The weight of the language model's score."""
    hotwords: PathText | None = None
    """A file of phrases to favour, one on each line. A weight may follow a tab. It is 1 by default."""
    hotword_weight: float = Field(2.5, ge=0)
    """The bonus for each character of a hot word but the first, which the phrase's own weight multiplies."""
    prompt: str | None = None
    """Text that a pretrained recogniser takes to have come before each clip, and whose style it follows."""
    max_tokens_per_second: float = Field(30.0, gt=0)
    """A hypothesis may have so many tokens for each second of its audio."""
    batch_seconds: float = Field(200.0, gt=0)
    """How many seconds of padded audio are decoded at once."""
    vad: bool = True
    """Whether transcription skips what holds no speech. If it is false, all of a recording is decoded."""
    chunk_seconds: float | None = Field(None, gt=0, le=30)
    """A streaming model hears so much at a time, rounded to steps of 0.04 seconds. Less gives text sooner,
    with more errors. Null is offline, and a live stream then takes 0.64."""
    pause_seconds: float = Field(0.8, gt=0)
    """A live stream ends a segment at a pause that lasts so long."""
    max_no_speech: Share = 0.6
    """Text with a mean log probability under -1 is dropped if the model's own chance that the clip holds no
    speech is above this. Only some pretrained models give such a chance."""

    def weigh(self, heads: Collection[str]) -> dict[str, float]:
        return weigh_heads("decode", heads, self.ctc_weight, 0.5, self.head_weights)

    def check(self, heads: Collection[str]) -> None:
        """Raise `ValueError` unless the search can run as it is set, with these trained `heads`."""
        search = SEARCHES[self.search]
        if lacking := sorted(search.needs - set(heads)):
            problem = f"decode.search={self.search} {describe_lack(lacking[0], heads)}"
            raise ValueError(f"{problem} Choose another search.")
        self.refuse_beyond(search.can, f"decode.search={self.search}")
        if not self.weigh(heads) and not search.needs:
            raise ValueError(f"No head has a weight. Name one of {', '.join(heads)} in decode.head_weights.")

    def refuse_beyond(self, can: Collection[str], user: str) -> None:
        """Raise `ValueError` for a setting that has no effect on a `user` who `can` do only so much."""
        given, defaults = self.plain(), DecodeSettings().plain()
        for key, ability in _ABILITIES.items():
            if ability not in can and given[key] != defaults[key]:
                message = f"decode.{key}={given[key]} has no effect with {user}. Remove it."
                raise Clash(message, f"decode.{key}", "decode.search")

    def in_use(self, heads: Collection[str], knows_silence: bool) -> dict[str, Any]:
        """The settings that a score depends on, for a model with these trained `heads`."""
        settings = self.plain() | {"ctc_weight": self.weigh(heads).get(CTC, 0.0)}
        unused = {
            "batch_seconds": True,
            "vad": True,
            "cached_pad": self.cached_pad,
            "precision": self.precision == "auto",
            "search": self.search == "beam",
            "head_weights": not self.head_weights,
            "prompt": not self.prompt,
            **dict.fromkeys(("hotwords", "hotword_weight"), not self.hotwords),
            **dict.fromkeys(("chunk_seconds", "pause_seconds"), not self.chunk_seconds),
            "max_no_speech": not knows_silence,
            **dict.fromkeys(("lm_order", "lm_weight"), not (self.lm and self.lm_weight)),
        }
        return {key: value for key, value in for_search(settings, self.search).items() if not unused.get(key)}


def for_search(settings: Mapping[str, Any], search: str) -> dict[str, Any]:
    """A `decode` section, less the settings that `search` has no use for."""
    can = SEARCHES[search].can
    return {key: value for key, value in settings.items() if key not in _ABILITIES or _ABILITIES[key] in can}
