"""Label-smoothed cross-entropy on the decoder, with CTC on the encoder."""

from kospeech.config import Choice, Share
from kospeech.criteria.criterion import CRITERIA, Criterion, Loss
from kospeech.criteria.cross_entropy import predict_next_tokens
from kospeech.criteria.losses import ctc, smoothed_cross_entropy
from kospeech.data import Batch
from kospeech.models import Model, Padded


@CRITERIA.register("joint")
class JointCriterion(Criterion):
    class Settings(Choice):
        ctc_weight: Share | None = None
        """By default 0.3, if the model has both outputs. At 0 or 1, the other one is not trained."""
        label_smoothing: Share = 0.1
        teacher_forcing: Share = 1.0
        """Below 1, the decoder has to train a step at a time, which is several times slower."""

    def __call__(self, model: Model, batch: Batch) -> Loss:
        weight = self.settings.ctc_weight
        if weight is None:
            weight = 0.3 if model.has_decoder and model.has_ctc else float(model.has_ctc)
        encoded = model.encode(batch.source, batch.source_lengths)
        parts, counts = {}, {}
        if weight > 0:
            logits = Padded(model.ctc(encoded.values), encoded.lengths)
            parts["ctc_loss"], counts["too_short_for_ctc"] = ctc(logits, batch.targets, batch.target_lengths)
        if weight < 1:
            predicted = predict_next_tokens(
                model, encoded, batch, self.tokenizer, self.settings.teacher_forcing
            )
            parts["decoder_loss"] = smoothed_cross_entropy(*predicted, self.settings.label_smoothing)
        total = weight * parts.get("ctc_loss", 0) + (1 - weight) * parts.get("decoder_loss", 0)
        return Loss(total, int(batch.target_lengths.sum()) + len(batch), parts, counts)
