"""The trainer, on one device or many."""

from kospeech.training.launch import train
from kospeech.training.recipe import Recipe, load_recipe
from kospeech.training.run.summary import Result

__all__ = ["Recipe", "Result", "load_recipe", "train"]
