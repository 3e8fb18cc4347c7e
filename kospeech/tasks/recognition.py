"""From a padded batch of features to hypotheses. Training, evaluation and transcription all come this way."""

import math
from dataclasses import dataclass, replace

import torch

from kospeech.audio.features import FRAMES_PER_SECOND, FrontEnd
from kospeech.data import Batch
from kospeech.decoding import (
    CtcPrefixScorer,
    DecoderScorer,
    DecodeSettings,
    Hypothesis,
    NgramModel,
    beam_search,
    rule_scorers,
)
from kospeech.errors import KospeechError
from kospeech.models import Model, Padded
from kospeech.models.layers import valid_steps
from kospeech.text.units import Tokenizer

FRAMES_ROUNDED_TO = {"cuda": 16}
"""By device. cuDNN plans again for every new shape, so there a little padding buys far fewer of them."""
DOUBTFUL = -1.0
"""A mean score for each token, under which text may have been invented."""


def model_input(batch: Batch, front_end: FrontEnd) -> Batch:
    """Normalise and augment the source, all clips at once, on the device that it is on."""
    source, lengths, augmentation = batch.source.float(), batch.source_lengths, batch.augmentation
    with torch.autocast(source.device.type, enabled=False):
        if augmentation:
            source, lengths = augmentation.resample(source, lengths), augmentation.lengths
        source = front_end.normalize(source, valid_steps(lengths, source.size(1), source.device))
        if augmentation:
            source = augmentation.mask(source)
    if extra := -source.size(1) % FRAMES_ROUNDED_TO.get(source.device.type, 1):
        source = torch.nn.functional.pad(source, (0, 0, 0, extra))
    return replace(batch, source=source, source_lengths=lengths, augmentation=None)


@dataclass(frozen=True)
class Recognition:
    model: Model
    front_end: FrontEnd
    tokenizer: Tokenizer
    decode: DecodeSettings
    ctc_weight: float
    language_model: NgramModel | None = None

    @torch.no_grad()
    def encode(self, batch: Batch) -> Padded:
        batch = model_input(batch.to(next(self.model.parameters()).device), self.front_end)
        return self.model.encode(batch.source, batch.source_lengths)

    @torch.no_grad()
    def search(self, batch: Batch, encoded: Padded | None = None) -> list[list[Hypothesis]]:
        """Each utterance's hypotheses, best first."""
        encoded = encoded or self.encode(batch)
        device, end, decode = encoded.values.device, self.tokenizer.end, self.decode
        scorers = rule_scorers(self.tokenizer, decode, device)
        if self.ctc_weight < 1:
            scorers.append((1 - self.ctc_weight, DecoderScorer(self.model.decoder, encoded)))
        if self.ctc_weight > 0:
            logits = Padded(self.model.ctc(encoded.values), encoded.lengths)
            scorers.append((self.ctc_weight, CtcPrefixScorer(logits, end)))
        if self.language_model and decode.lm_weight > 0:
            scorers.append((decode.lm_weight, self.language_model))
        limits = (batch.source_lengths * decode.max_tokens_per_second / FRAMES_PER_SECOND).ceil().to(device)
        found = beam_search(scorers, self.tokenizer.prompt, end, limits, decode.beam, decode.length_penalty)
        for row, (best, *_) in enumerate(found):
            if self.mean_score(best) < DOUBTFUL and self._hears_no_speech(encoded, row):
                found[row] = [replace(best, ids=[])]
        return found

    def mean_score(self, hypothesis: Hypothesis) -> float:
        """For each token, without the length penalty."""
        tokens = len(hypothesis.ids)
        return (hypothesis.score - self.decode.length_penalty * tokens) / (tokens + 1)

    def _hears_no_speech(self, encoded: Padded, row: int) -> bool:
        if self.tokenizer.no_speech is None:
            return False
        start = torch.tensor([[self.tokenizer.start]], device=encoded.values.device)
        logits = self.model.decoder(start, Padded(encoded.values[row, None], encoded.lengths[row, None]))
        return bool(logits[0, 0].softmax(-1)[self.tokenizer.no_speech] > self.decode.max_no_speech)

    def transcribe(self, batch: Batch) -> dict[str, str]:
        """The best text of each utterance, by id. A batch that does not fit in memory is halved."""
        if not batch:
            return {}
        try:
            texts = [self.tokenizer.decode(hypotheses[0].ids) for hypotheses in self.search(batch)]
            return dict(zip(batch.ids, texts, strict=True))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise KospeechError(f"Out of memory for {batch.ids[0]} alone. Lower decode.beam.") from None
        first, second = batch.split(2)
        return self.transcribe(first) | self.transcribe(second)

    @torch.no_grad()
    def attention_picture(self, batch: Batch, row: int = 0) -> bytes:
        """A PNG of where the decoder looks as it writes its hypothesis for one row."""
        from kospeech.pictures import attention_picture

        alone = batch.take([row])
        encoded = self.encode(alone)
        ids, prompt = self.search(alone, encoded)[0][0].ids, self.tokenizer.prompt
        read = torch.tensor([prompt + ids], device=encoded.values.device)
        weights = self.model.decoder.attention_weights(read, encoded)[0, len(prompt) - 1 :]
        tokens = [self.tokenizer.tokens[index] for index in [*ids, self.tokenizer.end]]
        least, most = self.model.window(self.model.settings)
        frames = min(int(alone.source_lengths), most)
        steps = math.ceil(weights.size(1) * frames / max(frames, least))  # Leave out a model's own pad.
        return attention_picture(weights[:, :steps].cpu().numpy(), tokens, frames / FRAMES_PER_SECOND)
