"""Searching for the best text."""

from kospeech.decoding.ctc_prefix import CtcPrefixScorer
from kospeech.decoding.ngram import NgramModel
from kospeech.decoding.scorers import DecoderScorer, RepetitionScorer, SpellingScorer, rule_scorers
from kospeech.decoding.search import Hypothesis, Scorer, beam_search
from kospeech.decoding.settings import DecodeSettings

__all__ = [
    "CtcPrefixScorer",
    "DecodeSettings",
    "DecoderScorer",
    "Hypothesis",
    "NgramModel",
    "RepetitionScorer",
    "Scorer",
    "SpellingScorer",
    "beam_search",
    "rule_scorers",
]
