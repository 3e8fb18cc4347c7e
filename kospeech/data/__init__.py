"""From utterances to padded batches: the prepared store, datasets, batch plans and the loader."""

from kospeech.data.batch import Batch
from kospeech.data.batching import STRATEGIES, BatchingSettings, Lengths, Plan, plan_epoch
from kospeech.data.dataset import DATASETS, BaseDataset, Dataset
from kospeech.data.loader import Loader, LoaderSettings
from kospeech.text.units import PAD_TOKEN

__all__ = [
    "DATASETS",
    "PAD_TOKEN",
    "STRATEGIES",
    "BaseDataset",
    "Batch",
    "BatchingSettings",
    "Dataset",
    "Lengths",
    "Loader",
    "LoaderSettings",
    "Plan",
    "plan_epoch",
]
