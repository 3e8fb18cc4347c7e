from collections import defaultdict
from itertools import product

import numpy as np
import pytest
import torch

from kospeech.decoding.counting import Pruning
from kospeech.decoding.running import RunningBeam
from kospeech.decoding.scorers import SpellingScorer
from kospeech.decoding.search import allowed_in_a_path, collapse
from kospeech.inference.language_models import fit_language_model
from kospeech.text.characters import SyllableTokenizer

TOKENIZER, CPU = SyllableTokenizer.with_special_tokens([*"가나"]), torch.device("cpu")


def bonus(language_model, ids):
    state, total = language_model.start(torch.tensor([TOKENIZER.prompt])), 0.0
    for token, following in zip([TOKENIZER.start, *ids], ids, strict=False):
        scores, state = language_model.step(state, torch.tensor([token]))
        total += 0.5 * float(scores[0, following]) + 0.3
    return total


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_beam_has_the_best_text_of_all_paths_at_every_step(seed):
    language_model = fit_language_model(["가가나", "나가"], TOKENIZER, 2, Pruning())
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(len(TOKENIZER) + 1), 5))
    beam = RunningBeam(
        [(1.0, SpellingScorer(TOKENIZER, CPU)), (0.5, language_model)], TOKENIZER, 999, 0.3, CPU
    )
    for steps, scores in enumerate(log_probs, 1):
        beam.advance(scores)
        chances = defaultdict(float)
        for path in product(np.flatnonzero(allowed_in_a_path(TOKENIZER)).tolist(), repeat=steps):
            chances[tuple(collapse(path, len(TOKENIZER)))] += np.exp(log_probs[range(steps), path].sum())
        assert beam.best == max(chances, key=lambda ids: np.log(chances[ids]) + bonus(language_model, ids))
