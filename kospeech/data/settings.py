"""The `data` section of a config."""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr

from kospeech.config import PathList, PathText, Share
from kospeech.corpora import CorpusSettings


class SourceSettings(CorpusSettings):
    """What every task's `data` section has."""

    CARRIED_OVER: ClassVar[tuple[str, ...]] = (
        *("cache_dir", "store_features", "dev_share", "test_share", "max_held_out", "split_seed"),
    )
    """What applies when a trained model is given another source. The rest describe the files of its own."""

    corpus: PathList = Field(default_factory=list)
    """One raw source or several, or one prepared folder."""
    cache_dir: PathText = "cache"
    """The folder in which raw sources are prepared."""
    max_rejected: Share = 0.1
    """The work stops if more than this share of the utterances, or of their audio, is unusable."""
    workers: int | None = Field(None, ge=1)
    """How many threads prepare the corpus. Null means one for each core, up to 16."""
    _resumed: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def resumed_store(self) -> Path | None:
        """The store that the run which is being resumed has trained on so far."""
        return Path(self._resumed["store"]) if self._resumed else None

    @property
    def resumed_fingerprint(self) -> str | None:
        return self._resumed.get("fingerprint")

    def resuming(self, corpus: dict[str, Any]) -> Self:
        """These settings for a run whose checkpoint has this record of its `corpus`."""
        settings = self.model_copy()
        settings._resumed = corpus
        return settings

    @property
    def threads(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.workers or min(cores or 1, 16)

    def reading(self) -> dict[str, Any]:
        """The settings that decide which utterances a source has, and their splits."""
        unset = {name for name in self.KEYED_ONLY_IF_SET if getattr(self, name) is None}
        return self.model_dump(mode="json", include=set(CorpusSettings.model_fields) - unset)


class DataSettings(SourceSettings):
    max_hours: float | None = Field(None, gt=0)
    """The run trains on a seeded subset of so many hours. Dev and test stay whole, so scores can be
    compared."""
    weights: dict[str, Annotated[float, Field(ge=0.01, le=100)]] = Field(default_factory=dict)
    """How often the clips of each source are trained on, against those of the others. The keys are the names
    that `prepare` shows, and a source that is not named has 1."""
    store_features: bool = True
    """Whether features are stored, which takes 58 MB an hour. Noise, rooms and telephones also store the
    samples, which take 115 MB. If not, the loader decodes the audio in every epoch."""
    store_frozen: bool = False
    """Whether the output of `model.encoder.frozen_layers` is stored, so that it is computed only once. An
    encoder of size 512 takes 184 MB an hour. Of the augmentations, only the masks can then be used."""
