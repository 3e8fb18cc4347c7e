import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
import torch

from kospeech.decoding import NgramModel
from kospeech.decoding.beam import beam_search
from kospeech.decoding.counting import Pruning, count_ngrams
from kospeech.decoding.scorers import RepetitionScorer
from kospeech.models import Padded
from kospeech.models.heads.ctc_prefix import CtcPrefixScorer
from tests.models.zoo import TOKENIZER, build, hypotheses_of, random_batch, recognition

START, END = TOKENIZER.start, TOKENIZER.end


def ngrams_of(sentences, order):
    return NgramModel(
        count_ngrams(sentences, len(TOKENIZER), START, END, order, Pruning()).levels, len(TOKENIZER)
    )


def next_scores(scorer, ids, start=START):
    state = scorer.start(torch.tensor([[start]]))
    for token in (start, *ids):
        scores, state = scorer.step(state, torch.tensor([token]))
    return scores[0]


def sequence_score(scorer, ids, start=START, end=END):
    return sum(
        next_scores(scorer, ids[:place], start)[token].item() for place, token in enumerate([*ids, end])
    )


@pytest.mark.parametrize("architecture", ["las", "location", "conformer"])
def test_a_beam_of_one_without_ctc_is_greedy(architecture):
    (task, model), batch = build(architecture, "decode.ctc_weight=0"), random_batch()
    speech = recognition(task, model)
    for row, (found,) in enumerate(hypotheses_of(speech, batch)):
        encoded, ids = speech.encode(batch.take([row])), [START]
        while ids[-1] != END and len(ids) <= math.ceil(batch.source_lengths[row] / 10):
            logits = model.decoder(torch.tensor([ids]), encoded)[0, -1]
            ids.append(int(logits.masked_fill(~torch.tensor(TOKENIZER.emittable()), -torch.inf).argmax()))
        assert found.ids == [token for token in ids[1:] if token != END]


@pytest.mark.parametrize("architecture", ["las", "conformer"])
@torch.no_grad()
def test_a_wide_beam_equals_exhaustive_search(architecture):
    settings = "decode.beam=100", "decode.ctc_weight=0.4", "decode.length_penalty=1.5", "decode.lm_weight=0.2"
    task, model = build(architecture, *settings, "decode.max_tokens_per_second=7")
    language_model = ngrams_of([[1, 2], [1, 1, 3], [0]], 3)
    speech, batch = (
        recognition(task, model, language_model=language_model),
        random_batch().take([1]),
    )
    encoded = speech.encode(batch)
    ctc = model.ctc(encoded.values).log_softmax(-1).transpose(0, 1)

    def score(ids):
        decoder = model.decoder(torch.tensor([[START, *ids]]), encoded)[0].log_softmax(-1)
        target, lengths = torch.tensor([ids], dtype=torch.long), (encoded.lengths, torch.tensor([len(ids)]))
        heard = -torch.nn.functional.ctc_loss(ctc, target, *lengths, len(TOKENIZER), "sum")
        spelt = decoder[range(len(ids) + 1), [*ids, END]].sum()
        return float(0.6 * spelt + 0.4 * heard) + 0.2 * sequence_score(language_model, ids) + 1.5 * len(ids)

    every_text = [list(ids) for length in range(4) for ids in itertools.product(range(4), repeat=length)]
    found = hypotheses_of(speech, batch)[0]
    assert [hypothesis.ids for hypothesis in found] == sorted(every_text, key=score, reverse=True)
    assert [one.score for one in found] == pytest.approx([score(one.ids) for one in found], abs=1e-3)


def test_ctc_prefix_scores_equal_a_sum_over_every_path():
    torch.manual_seed(0)
    logits, end, blank = 3 * torch.randn(1, 7, 4), 2, 3
    logits[..., end] = -60
    probabilities, texts = logits[0, :5].double().softmax(-1), defaultdict(float)
    for path in itertools.product([0, 1, blank], repeat=5):
        text = tuple(token for token, _ in itertools.groupby(path) if token != blank)
        texts[text] += probabilities[range(5), path].prod().item()

    def beginning_with(prefix):
        return sum(chance for text, chance in texts.items() if text[: len(prefix)] == prefix)

    scorer = CtcPrefixScorer(Padded(logits, torch.tensor([5])), end)
    for prefix in [(), (0,), (0, 0), (1, 0, 0), (0, 0, 0)]:
        expected = np.array([beginning_with((*prefix, 0)), beginning_with((*prefix, 1)), texts[prefix]])
        np.testing.assert_allclose(
            next_scores(scorer, prefix).exp(), expected / beginning_with(prefix), atol=1e-9
        )


def test_a_model_that_never_ends_is_bounded_by_its_audio_and_writes_no_unused_id():
    (task, model), batch = build("las", "decode.ctc_weight=0", "decode.beam=2"), random_batch()
    with torch.no_grad():
        model.decoder.output[-1].bias[END] = -50
        model.decoder.output[-1].bias[[4, TOKENIZER.unknown, TOKENIZER.pad]] = 50
    best = [hypotheses[0].ids for hypotheses in hypotheses_of(recognition(task, model), batch)]
    assert all(len(ids) <= limit for ids, limit in zip(best, [7, 4, 8, 1, 2], strict=True))
    assert set(itertools.chain(*best)) <= {0, 1, 2, 3}


@pytest.mark.parametrize("order", [1, 2, 4, 9])
def test_a_language_model_s_probabilities_sum_to_one_after_any_history(order):
    sentences = np.random.default_rng(0).integers(0, 4, (40, 4)).tolist()
    model = NgramModel.from_state(ngrams_of(sentences, order).state())
    for history in ([], sentences[0], [4, 4], [0, 0, 0, 0, 0, 0, 1]):
        probabilities = next_scores(model, history).exp()
        assert probabilities.sum().item() == pytest.approx(1, abs=1e-5)
        assert probabilities.min() > 0


def test_a_language_model_uses_as_much_history_as_its_order_allows():
    sentences = [[0, 1, 1, 2], [3, 1, 1, 3]] * 10
    short, long = (ngrams_of(sentences, order) for order in (3, 4))
    assert next_scores(short, [0, 1, 1])[2] == pytest.approx(next_scores(short, [3, 1, 1])[2])
    assert next_scores(long, [0, 1, 1])[2].exp() > 0.7 > 0.2 > next_scores(long, [3, 1, 1])[2].exp()


class Reciting:
    """A scorer that prefers a fixed text."""

    def __init__(self, ids):
        self.ids = ids

    def start(self, prompt):
        return 0

    def step(self, place, tokens):
        wanted = torch.arange(9) == [*self.ids, 0][min(place, len(self.ids))]
        return torch.where(wanted, 0.0, -5.0).expand(len(tokens), -1), place + 1

    def select(self, place, parents):
        return place


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ([7, *[1, 2, 3, 4] * 9], 13),
        ([5] * 40, 10),
        ([5] * 6 + [1, 2, 3, 4] * 2, 14),
        ([1, 2, 3, 4, 5, 6] * 2, 12),
    ],
)
def test_a_loop_ends_the_text_and_a_few_repeats_do_not(text, kept):
    scorers = [(1.0, Reciting(text)), (1.0, RepetitionScorer(3, 9, 0, torch.device("cpu")))]
    assert beam_search(scorers, [8], 0, torch.tensor([50]), 1)[0][0].ids == text[:kept]


@torch.no_grad()
def test_ctc_greedy_search_takes_the_best_path_alone_and_in_a_batch():
    task, network = build("windowed_ctc", "decode.search=ctc_greedy", "decode.max_tokens_per_second=100")
    network.ctc.weight *= 20
    model, batch, allowed = recognition(task, network), random_batch(), [0, 1, 2, 3, len(TOKENIZER)]
    found = [hypotheses[0].ids for hypotheses in hypotheses_of(model, batch)]
    assert any(found)
    for row, ids in enumerate(found):
        path = network.ctc(model.encode(batch.take([row])).values)[0, :, allowed].argmax(-1)
        assert ids == [token for token in path.unique_consecutive().tolist() if token != 4]


@pytest.mark.parametrize("architecture", ["las", "location", "conformer"])
def test_finished_utterances_leave_the_batch_and_no_result_changes(architecture, monkeypatch):
    task, model = build(architecture, "decode.beam=3", "decode.length_penalty=3", "decode.max_repeats=3")
    language_model = ngrams_of([[1, 2], [1, 1, 3], [0]], 3)
    speech, rows = recognition(task, model, language_model=language_model), []
    model.decoder.embedding.register_forward_hook(lambda _, tokens, __: rows.append(len(tokens[0])))
    narrowed = hypotheses_of(speech, random_batch())
    assert (rows[0], rows[-1]) == (15, 3)
    monkeypatch.setattr(model.decoder, "narrows", False)  # As with a plug-in's decoder.
    for ours, whole in zip(narrowed, hypotheses_of(speech, random_batch()), strict=True):
        assert [one.ids for one in ours] == [one.ids for one in whole]
        assert [one.score for one in ours] == pytest.approx([one.score for one in whole], abs=1e-4)
    assert rows[-1] == 15
