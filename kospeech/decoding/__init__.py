"""Searching for the best text. Importing a module registers what it defines."""

from kospeech.decoding.beam import BeamSearch
from kospeech.decoding.ngram import NgramModel
from kospeech.decoding.search import SEARCHES, Hypothesis, Search
from kospeech.decoding.settings import DecodeSettings

__all__ = ["SEARCHES", "BeamSearch", "DecodeSettings", "Hypothesis", "NgramModel", "Search"]
