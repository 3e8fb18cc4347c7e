"""From utterances to padded batches: the prepared store, datasets, batch plans and the loader."""

from kospeech.data.batches.dataset import DATASETS, BaseDataset, Dataset, Example
from kospeech.data.batches.loader import Loader, LoaderSettings
from kospeech.data.batches.plans import STRATEGIES, BatchingSettings, Lengths, plan_epoch
from kospeech.tensors import Batch, Plan
from kospeech.text.characters import PAD_TOKEN

__all__ = [
    "DATASETS",
    "PAD_TOKEN",
    "STRATEGIES",
    "BaseDataset",
    "Batch",
    "BatchingSettings",
    "Dataset",
    "Example",
    "Lengths",
    "Loader",
    "LoaderSettings",
    "Plan",
    "plan_epoch",
]
