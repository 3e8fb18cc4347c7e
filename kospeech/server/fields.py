"""The fields of OpenAI's requests that the server can honour. Any other is refused by name."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from kospeech.errors import KospeechError
from kospeech.inference import Backend
from kospeech.server.refusals import Refusal

T = TypeVar("T")

MAX_KEYWORDS, MAX_PROMPT_CHARACTERS = 1000, 100_000
ENCODINGS = {"audio/pcm": "s16le", "audio/pcmu": "mulaw", "audio/pcma": "alaw"}


def _korean(language: str) -> str:
    if language.lower() not in ("", "ko", "ko-kr", "korean"):
        raise ValueError("This server transcribes only Korean, which is ko")
    return language


def _with_korean(languages: list[str]) -> list[str]:
    if languages and "ko" not in languages:
        _korean(languages[0])
    return languages


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Hearing(Fields):
    """What uploads and live sessions share. Whichever `model` a client names, it gets the server's."""

    model: str | None = None
    language: Annotated[str, AfterValidator(_korean)] | None = None
    languages: Annotated[list[str], AfterValidator(_with_korean)] = []
    prompt: Annotated[str, StringConstraints(max_length=MAX_PROMPT_CHARACTERS)] | None = None
    keywords: list[Annotated[str, StringConstraints(max_length=1000)]] = Field([], max_length=MAX_KEYWORDS)

    def fit_for(self, backend: Backend) -> Self:
        for param, hints in (("prompt", (self.prompt, ())), ("keywords", (None, self.keywords))):
            blaming(param, backend.hints, *hints)
        return self


class Upload(Hearing):
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = []
    temperature: float = Field(0, ge=0, le=1)
    """The search always takes the likeliest text."""
    chunking_strategy: Literal["auto"] = "auto"
    stream: bool = False

    @property
    def needs_words(self) -> bool:
        return self.response_format not in ("json", "text")

    def fit_for(self, backend: Backend) -> Self:
        if self.timestamp_granularities and self.response_format != "verbose_json":
            raise Refusal(400, "timestamp_granularities needs verbose_json.", "timestamp_granularities")
        if "word" in self.timestamp_granularities and "align" not in backend.can:
            raise Refusal(
                400, "timestamp_granularities: This model times no words.", "timestamp_granularities"
            )
        if self.stream and self.response_format in ("srt", "vtt"):
            raise Refusal(400, f"stream sends text, and not {self.response_format}.", "stream")
        return super().fit_for(backend)


class Format(Fields):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: int = Field(24_000, ge=8000, le=192_000)

    @property
    def settings(self) -> dict[str, Any]:
        rate = self.rate if self.type == "audio/pcm" else 8000
        return {"pcm_encoding": ENCODINGS[self.type], "pcm_rate": rate}


class TurnDetection(Fields):
    type: Literal["server_vad"] = "server_vad"
    silence_duration_ms: int | None = Field(None, ge=1, le=10_000)


class Input(Fields):
    format: Format = Format()
    transcription: Hearing = Hearing()
    turn_detection: TurnDetection | None = TurnDetection()
    noise_reduction: None = None


class Audio(Fields):
    input: Input = Input()


class Session(Fields):
    type: Literal["transcription"] = "transcription"
    audio: Audio = Audio()
    include: list[str] = Field([], max_length=0)


def blaming(param: str, call: Callable[..., T], *arguments: Any) -> T:
    try:
        return call(*arguments)
    except Refusal:
        raise
    except KospeechError as error:
        raise Refusal(400, f"{param}: {error}", param) from None
