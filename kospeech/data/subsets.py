"""Which clips a run trains on, and how often: `data.max_hours`, `data.exclude` and `data.weights`."""

from collections.abc import Callable, Mapping

import numpy as np

from kospeech.audio.reading import SAMPLE_RATE, AudioSettings, estimate_seconds
from kospeech.console import say
from kospeech.corpora import Utterance
from kospeech.corpora.exclusions import read_exclusions
from kospeech.data.store import Store
from kospeech.errors import KospeechError, suggest


def training_rows(store: Store, max_hours: float | None) -> np.ndarray:
    rows = store.rows("train")
    return rows[_choose(len(rows), lambda clip: store.samples[rows[clip]] / SAMPLE_RATE, max_hours)]


def without_excluded(store: Store, rows: np.ndarray, path: str | None) -> np.ndarray:
    """For a store that was prepared without this list. Its dev and test splits stay whole."""
    if not path:
        return rows
    listed = read_exclusions(path)
    is_listed = np.fromiter((store.id(row) in listed for row in range(len(store))), bool)
    if is_listed.any() or store.origin.reading.get("exclude") != path:
        say(
            f"data.exclude leaves out {is_listed[rows].sum():,} training clips, of the {len(listed):,} that "
            "it lists. To leave clips out of dev and test too, give it to `prepare`."
        )
    if is_listed[rows].all():
        raise KospeechError(f"data.exclude: {path} lists every training clip.")
    return rows[~is_listed[rows]]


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
