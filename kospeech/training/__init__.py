"""The trainer, on one device or many."""

from kospeech.training.launch import Result, train
from kospeech.training.recipe import Recipe, load_recipe

__all__ = ["Recipe", "Result", "load_recipe", "train"]
