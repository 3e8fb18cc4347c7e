"""Any encoder and decoder, reading tokens in place of audio."""

from pydantic import Field
from torch import Tensor, nn

from kospeech.config import Choice
from kospeech.models.decoder import DECODERS, DecoderSection
from kospeech.models.encoder import ENCODERS, EncoderSection
from kospeech.models.layers import Padded, Size
from kospeech.models.model import MODELS, Model


@MODELS.register("text_to_text")
class TextToText(Model):
    has_decoder, has_ctc, reads_text = True, False, True

    class Settings(Choice):
        embedding_size: Size = 256
        encoder: EncoderSection = Field(default_factory=dict)  # type: ignore[assignment]
        decoder: DecoderSection = Field(default_factory=dict)  # type: ignore[assignment]

    def __init__(self, settings: Settings, input_size: int, vocabulary_size: int) -> None:
        """`input_size` is the number of source ids."""
        super().__init__(settings, input_size, vocabulary_size)
        self.embedding = nn.Embedding(input_size, settings.embedding_size)
        self.encoder = ENCODERS[settings.encoder.name](settings.encoder, settings.embedding_size)
        self.decoder = DECODERS[settings.decoder.name](
            settings.decoder, self.encoder.output_size, vocabulary_size
        )

    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        return self.encoder(Padded(self.embedding(source), lengths))
