"""Label-smoothed cross-entropy on the decoder alone."""

from torch import Tensor
from torch.nn import functional

from kospeech.config import Choice, Share
from kospeech.criteria.criterion import CRITERIA, Criterion, Loss
from kospeech.criteria.losses import smoothed_cross_entropy
from kospeech.data import Batch
from kospeech.models import Model, Padded
from kospeech.models.layers import valid_steps
from kospeech.text.units import Tokenizer


@CRITERIA.register("cross_entropy")
class CrossEntropy(Criterion):
    """It also reports the loss without smoothing, from which perplexity comes."""

    class Settings(Choice):
        label_smoothing: Share = 0.1

    def __call__(self, model: Model, batch: Batch) -> Loss:
        encoded = model.encode(batch.source, batch.source_lengths)
        logits, targets, lengths = predict_next_tokens(model, encoded, batch, self.tokenizer)
        total = smoothed_cross_entropy(logits, targets, lengths, self.settings.label_smoothing)
        plain = smoothed_cross_entropy(logits.detach(), targets, lengths, 0.0)
        return Loss(total, int(lengths.sum()), {"nll_loss": plain})


def predict_next_tokens(
    model: Model, encoded: Padded, batch: Batch, tokenizer: Tokenizer, teacher_forcing: float = 1.0
) -> tuple[Tensor, Tensor, Tensor]:
    """The decoder's logits after its prompt, and the targets and their lengths with the end token added."""
    inputs = targets = batch.targets
    for token in reversed(tokenizer.prompt):
        inputs = functional.pad(inputs, (1, 0), value=token)
    logits = model.decoder.after_prompt(inputs, encoded, len(tokenizer.prompt), teacher_forcing)
    within = valid_steps(batch.target_lengths, targets.size(1) + 1, targets.device)
    return logits, functional.pad(targets, (0, 1)).where(within, tokenizer.end), batch.target_lengths + 1
