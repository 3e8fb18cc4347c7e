"""Finding the store that a config names: a prepared folder, or a raw source's place in the cache."""

from pathlib import Path

from kospeech.audio.features import FrontEnd
from kospeech.audio.reading import AudioSettings
from kospeech.config import flatten, resolve_path
from kospeech.console import warn
from kospeech.data.prepare import UNFINISHED, Preparation
from kospeech.data.settings import DataSettings
from kospeech.data.store import Store, is_store
from kospeech.errors import KospeechError
from kospeech.text.notation import NotationSettings


def open_corpus(
    data: DataSettings,
    audio: AudioSettings,
    notation: NotationSettings,
    front_end: FrontEnd,
    out: Path | None = None,
) -> Store:
    """The store of `data.corpus`. A raw source is prepared in `out` or the cache, if it has not been."""
    sources = _find_sources(data)
    if is_store(sources[0]):
        if out:
            raise KospeechError(f"{sources[0]} is already prepared. Name the raw source.")
        store = Store(sources[0])
        _warn_of_ignored_settings(store, data, audio)
        return store
    # The unit is left out, as it changes nothing but labels.
    notation = NotationSettings(**notation.model_dump(include=set(NotationSettings.model_fields)))
    preparation = Preparation(sources, data, audio, notation, front_end if data.store_features else None)
    folder = out or resolve_path(data.cache_dir) / f"{sources[0].stem[:40]}-{preparation.key}"
    refuse_inside_sources(folder, sources, bool(out))
    return preparation.ensure(folder)


def refuse_inside_sources(folder: Path, sources: list[Path], is_out: bool) -> None:
    for source in sources:
        if folder.is_relative_to(source):
            raise KospeechError(
                f"{folder} lies inside the source {source}, which is never written to. "
                f"Point {'--out' if is_out else 'data.cache_dir'} elsewhere."
            )


def _find_sources(data: DataSettings) -> list[Path]:
    sources = [resolve_path(source) for source in data.corpus]
    if not sources:
        raise KospeechError("data.corpus is not set. Add data.corpus=PATH to the command.")
    for source in sources:
        if is_store(source) and len(sources) > 1:
            raise KospeechError(f"{source} is already prepared. Only raw sources can be combined.")
        if not is_store(source) and (source / UNFINISHED).is_file():
            raise KospeechError(f"{source} is only half prepared. Run the same `prepare` again to finish it.")
    return sources


def _warn_of_ignored_settings(store: Store, data: DataSettings, audio: AudioSettings) -> None:
    asked = {"data": data.reading(), "audio": audio.plain()}
    defaults = dict(flatten({"data": DataSettings().reading(), "audio": AudioSettings().plain()}))
    prepared = dict(flatten({"data": store.origin.reading, "audio": store.origin.audio}))
    for key, value in flatten(asked):
        if value not in (defaults.get(key), prepared.get(key)):
            warn(f"{key}={value} has no effect: {store.folder} was prepared with {prepared.get(key)}.")
