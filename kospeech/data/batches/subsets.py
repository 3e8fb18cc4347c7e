"""Which clips a run trains on, and how often: `data.max_hours`, `data.exclude` and `data.weights`."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from kospeech.audio.io.reading import SAMPLE_RATE, AudioSettings, estimate_seconds
from kospeech.console import say
from kospeech.corpora import Utterance
from kospeech.corpora.exclusions import describe_exclusions, read_exclusions
from kospeech.data.store.speech import Store
from kospeech.errors import KospeechError, suggest


def training_rows(store: Store, max_hours: float | None) -> np.ndarray:
    rows = store.prepared_rows("train")
    chosen = rows[_choose(len(rows), lambda clip: store.samples[rows[clip]] / SAMPLE_RATE, max_hours)]
    if not len(kept := np.intersect1d(chosen, store.rows("train"))):
        raise KospeechError(
            "data.exclude lists every clip that data.max_hours chooses. Raise data.max_hours."
        )
    return kept


def without_excluded(utterances: list[Utterance], path: str | None, notes: list[str]) -> list[Utterance]:
    if not path:
        return utterances
    listed = read_exclusions(path)
    notes.append(describe_exclusions(listed, [one.id for one in utterances if one.id in listed]))
    if not (kept := [one for one in utterances if one.id not in listed]):
        raise KospeechError(f"data.exclude: {path} lists every clip of the corpus.")
    return kept


def apply_exclusions(store: Store, path: str | None) -> None:
    """To a prepared folder, which may have been made without this list, or with a shorter one."""
    is_own = path == store.origin.reading.get("exclude")
    if not path or (is_own and not Path(path).exists()):
        return
    found = store.leave_out(listed := read_exclusions(path))
    if found or not is_own:
        say(describe_exclusions(found if is_own else listed, found))
    if emptied := [split for split in store.splits if not len(store.rows(split))]:
        raise KospeechError(f"data.exclude: {path} lists every clip of {emptied[0]}. Keep some of them.")


def weighted(store: Store, rows: np.ndarray, weights: Mapping[str, float]) -> np.ndarray:
    """`rows`, and then more copies of those whose source has more than the least weight."""
    if not weights:
        return rows
    if not (names := store.origin.source_names):
        raise KospeechError(f"data.weights: {store.folder} does not record its sources. Prepare it again.")
    if unknown := sorted(weights.keys() - set(names)):
        raise KospeechError(f"data.weights: there is no source '{unknown[0]}'. {suggest(unknown[0], names)}")
    sources, rng = store.source_numbers(rows), np.random.default_rng(0)
    own = {number: weights.get(names[number], 1.0) for number in np.unique(sources).tolist()}
    parts = [rows]
    for number, weight in own.items():
        of_source = rows[sources == number]
        whole, rest = divmod(round((weight / min(own.values()) - 1) * len(of_source)), len(of_source))
        parts += [np.tile(of_source, whole), np.sort(rng.choice(of_source, rest, replace=False))]
    return np.concatenate(parts)


def limit_hours(
    utterances: list[Utterance], max_hours: float | None, audio: AudioSettings
) -> list[Utterance]:
    """Choose before any audio is decoded, so that a trial on a large corpus is quick."""
    training = [utterance.audio for utterance in utterances if utterance.split == "train"]
    kept = iter(_choose(len(training), lambda clip: estimate_seconds(training[clip], audio), max_hours))
    return [utterance for utterance in utterances if utterance.split != "train" or next(kept)]


def _choose(count: int, seconds_of: Callable[[int], float], max_hours: float | None) -> np.ndarray:
    """[count]: which clips to keep, at least one. Only those, and one more, are asked for their length."""
    if max_hours is None:
        return np.ones(count, bool)
    kept, seconds = np.zeros(count, bool), 0.0
    for taken, clip in enumerate(np.random.default_rng(0).permutation(count).tolist()):
        seconds += seconds_of(clip)
        if taken and seconds > max_hours * 3600:
            break
        kept[clip] = True
    return kept
