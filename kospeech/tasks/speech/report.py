"""One self-contained HTML page that explains a score."""

from collections.abc import Callable, Sequence
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from kospeech.data.store.speech import Store, StoredUtterance
from kospeech.files.writing import write_text
from kospeech.scoring import Score, UtteranceScore, compare
from kospeech.scoring.analysis import Group, confusions, duration_band, grouped
from kospeech.tasks.evaluator import ReportOptions
from kospeech.tasks.speech.conditions import Condition
from kospeech.tasks.speech.pages import audio_url, data_url, page_templates

WORST_UTTERANCES = 12
WORST_SPEAKERS = 20
CONFUSIONS = 10

Attention = Callable[[int], bytes | None]
"""Draws where the model looks in a row of the store, if it can."""


class ReportedSplit(NamedTuple):
    split: str
    score: Score
    entries: dict[str, StoredUtterance]
    rows: dict[str, int]
    """Where each utterance is in the store."""
    trained_on: int
    """How many of the clips the model has learnt from."""
    conditions: Sequence[tuple[Condition, Score]] = ()
    baseline: Any = None
    """The `ReportedSplit` of another model."""


def write_report(
    options: ReportOptions,
    search: str,
    store: Store,
    results: Sequence[ReportedSplit],
    attention: Attention,
) -> None:
    environment = page_templates()
    say = environment.filters["translate"] = _translator(options.language)
    page = environment.get_template("report.html").render(
        t=say,
        language=options.language,
        title=_short_name(options.checkpoint),
        baseline=options.baseline and _short_name(options.baseline),
        corpus=", ".join(Path(source).name for source in store.sources),
        date=date.today().isoformat(),
        search=search,
        splits=[_split(store, result, attention, say) for result in results],
    )
    write_text(options.path, page)


def _translator(language: str) -> Callable[..., str]:
    """It takes an English phrase, and any values for the braces in it."""
    file = Path(__file__).with_name(f"report.{language}.yaml")
    phrases = {} if language == "en" else yaml.safe_load(file.read_text("utf-8"))
    return lambda phrase, *values: phrases.get(phrase, phrase).format(*values)


def _short_name(model: Path) -> Path:
    """With no more of this machine's folders than tells it apart."""
    return Path(*model.resolve().parts[-2:])


def _split(
    store: Store, result: ReportedSplit, attention: Attention, say: Callable[..., str]
) -> dict[str, Any]:
    utterances, entries = result.score.utterances, result.entries
    others = result.baseline.score.utterances if result.baseline else []

    def rates(group_of: Callable[[str], tuple[int, str]]) -> list[tuple[Group, Group | None]]:
        return list(zip_longest(grouped(utterances, group_of), grouped(others, group_of)))

    speakers = rates(lambda clip: (0, entries[clip].speaker or say("unknown")))
    wrong = sorted((utterance for utterance in utterances if utterance.errors), key=lambda one: -one.errors)
    return {
        "name": result.split,
        "score": result.score,
        "trained_on": result.trained_on,
        "drafts": store.origin.drafts.get(result.split, 0)
        if result.split in store.splits
        else sum(store.origin.drafts.values()),
        "conditions": result.conditions,
        "snr_picture": _snr_picture(result, say),
        "by_duration": rates(lambda clip: duration_band(entries[clip].duration)),
        "by_source": store.origin.source_names[1:]
        and rates(lambda clip: (0, store.source_name(result.rows[clip]))),
        "baseline": result.baseline,
        "comparison": result.baseline and compare(result.score, result.baseline.score),
        "baseline_texts": {one.id: one.hypothesis for one in others},
        "by_speaker": sorted(speakers, key=lambda pair: -pair[0].cer)[:WORST_SPEAKERS],
        "speakers": len(speakers),
        "confusions": {
            name: counts.most_common(CONFUSIONS) for name, counts in confusions(utterances).items()
        },
        "worst": [_example(store, result, utterance, attention) for utterance in wrong[:WORST_UTTERANCES]],
    }


def _snr_picture(result: ReportedSplit, say: Callable[..., str]) -> str | None:
    from kospeech.pictures import snr_picture

    points = sorted(
        (one.snr, found.cer, *found.interval) for one, found in result.conditions if one.snr is not None
    )
    return data_url("image/png", snr_picture(np.array(points), result.score.cer, say)) if points else None


def _example(
    store: Store, result: ReportedSplit, utterance: UtteranceScore, attention: Attention
) -> dict[str, Any]:
    picture = attention(row := result.rows[utterance.id])
    return {
        "utterance": utterance,
        "entry": result.entries[utterance.id],
        "audio": audio_url(store, row),
        "picture": picture and data_url("image/png", picture),
    }
