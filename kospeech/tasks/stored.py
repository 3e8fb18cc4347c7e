"""A task whose corpus is prepared into a store, so that `prepare` and `eval` work for it."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from kospeech.config import resolve_path
from kospeech.console import say, warn
from kospeech.corpora import READER_REVISION
from kospeech.data.prepare.preparation import Preparation
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard
from kospeech.tasks.evaluator import EvaluationOptions, Evaluator
from kospeech.tasks.task import TASKS, Task

_OF_ONE_CORPUS = [
    *(("text", key) for key in ("notation", "pair_order")),
    *(("audio", key) for key in ("channel", "track", "pcm_rate", "pcm_encoding", "pcm_channels")),
]


class Prepared(NamedTuple):
    """What `prepare` has to say of a store."""

    figures: dict[str, Any]
    lines: list[str]
    warnings: Sequence[str] = ()


class StoredTask(Task):
    corpus: dict[str, Any]
    """Where the run's `store` and `sources` are, and the store's `fingerprint`."""

    @classmethod
    @abstractmethod
    def preparation(cls, settings: Any) -> Preparation[Any]: ...

    @classmethod
    @abstractmethod
    def prepare(cls, settings: Any, out: Path, guard: OutputGuard) -> Prepared:
        """Build the store in `out`, with all that training needs, and audit it."""

    @abstractmethod
    def evaluator(self, model: Any, store: Any, options: EvaluationOptions) -> Evaluator: ...

    @staticmethod
    def corpus_record(preparation: Preparation[Any], store: Any) -> dict[str, Any]:
        return {"store": str(store.folder), "sources": preparation.names, "fingerprint": store.fingerprint}

    @classmethod
    def resuming(cls, settings: Any, state: dict[str, Any]) -> Any:
        return settings.model_copy(update={"data": settings.data.resuming(state["corpus"])})

    @classmethod
    def config_for_use(
        cls, config: dict[str, Any], state: dict[str, Any], source: str | None
    ) -> dict[str, Any]:
        fields, config = cls.Settings.model_fields, dict(config)
        # A saved config spells out every default, but nobody has asked a prepared store for those.
        for name in {"data", "audio", "text"} & fields.keys():
            defaults = fields[name].get_default(call_default_factory=True).plain()
            config[name] = {
                key: value for key, value in config.get(name, {}).items() if value != defaults.get(key, ...)
            }
        if not source:
            return config | {"data": config["data"] | {"corpus": state["corpus"]["sources"]}}
        is_own = str(resolve_path(source)) in state["corpus"]["sources"]
        keys = *fields["data"].default.CARRIED_OVER, *(["exclude"] if is_own else [])
        carried = {key: value for key, value in config["data"].items() if key in keys}
        if not is_own:  # How one corpus is written and recorded says nothing of another.
            for name, key in _OF_ONE_CORPUS:
                config.get(name, {}).pop(key, None)
        return config | {"data": carried | {"corpus": [source], "max_rejected": 1.0}}

    @cached_property
    def store(self) -> Any:
        """The corpus of the run. If its cache has been deleted, it is prepared again from the source."""
        folder, kind = Path(self.corpus["store"]), self.preparation(self.settings).store_class
        return kind.open(folder) if kind.is_at(folder) else self.open_corpus()

    def open_corpus(self, **changes: Any) -> Any:
        """The corpus that the settings name, with any `changes` to those of the `data` section."""
        data = self.settings.data.model_copy(update=changes)
        return self.preparation(self.settings.model_copy(update={"data": data})).open()

    def store_to_score(self, corpus_overridden: bool) -> Any:
        """That of the run, unless its source has changed or another is asked for."""
        own, sources = Path(self.corpus["store"] or ""), self.corpus["sources"]
        preparation = self.preparation(self.settings)
        if corpus_overridden or str(own) in sources or not own.is_dir():
            preparation.warn_if_stale(store := preparation.open())
            return store
        if not preparation.source_has_changed(store := self.store):
            if store.reader < READER_REVISION:
                say(
                    f"Scoring the labels that this run had. To read them again, add data.corpus={sources[0]}."
                )
            return store
        try:
            fresh = self.open_corpus(cache_dir=str(own.parent), store_features=False)
            if fresh.drawn_test_ids() == store.drawn_test_ids():
                return fresh
            cause = "Another test split would now be drawn from it, out of what the model was trained on."
        except KospeechError as error:
            cause = str(error)
        warn(f"{sources[0]} has changed. {cause} So it is scored as it was when the model was trained.")
        return store


def stored_task(name: str) -> type[StoredTask]:
    if not issubclass(kind := TASKS[name], StoredTask):
        raise KospeechError(
            f"The task {name} keeps no store, so it can be trained but not prepared or scored."
        )
    return kind
