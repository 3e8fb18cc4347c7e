"""One self-contained HTML page that explains a score."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import soundfile

from kospeech.audio.reading import SAMPLE_RATE
from kospeech.data.store import Store, StoredUtterance
from kospeech.errors import UnusableUtterance
from kospeech.files.outputs import OutputKind, head_of
from kospeech.files.writing import write_text
from kospeech.scoring import Score, UtteranceScore
from kospeech.scoring.analysis import confusions, duration_band, grouped
from kospeech.tasks.speech.conditions import Condition

WORST_UTTERANCES = 12
WORST_SPEAKERS = 20
CONFUSIONS = 10

_OPENING = re.compile(rb"<!doctype html>.*media-src data:\">\s<title>Errors of ", re.DOTALL)
REPORT = OutputKind("a report", lambda path: bool(_OPENING.match(head_of(path))))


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


def write_report(
    path: Path,
    checkpoint: Path,
    search: str,
    store: Store,
    results: Sequence[ReportedSplit],
    attention: Attention,
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kospeech.tasks.speech", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html").render(
        title=Path(*checkpoint.resolve().parts[-2:]),
        search=search,
        splits=[_split(store, result, attention) for result in results],
    )
    write_text(path, page)


def _split(store: Store, result: ReportedSplit, attention: Attention) -> dict[str, Any]:
    utterances, entries = result.score.utterances, result.entries
    speakers = grouped(utterances, lambda clip: (0, entries[clip].speaker or "unknown"))
    wrong = sorted((utterance for utterance in utterances if utterance.errors), key=lambda one: -one.errors)
    return {
        "name": result.split,
        "score": result.score,
        "trained_on": result.trained_on,
        "drafts": store.origin.drafts.get(result.split, 0),
        "conditions": result.conditions,
        "snr_picture": _snr_picture(result),
        "by_duration": grouped(utterances, lambda clip: duration_band(entries[clip].duration)),
        "by_speaker": sorted(speakers, key=lambda group: -group.cer)[:WORST_SPEAKERS],
        "speakers": len(speakers),
        "confusions": {
            name: counts.most_common(CONFUSIONS) for name, counts in confusions(utterances).items()
        },
        "worst": [_example(store, result, utterance, attention) for utterance in wrong[:WORST_UTTERANCES]],
    }


def _snr_picture(result: ReportedSplit) -> str | None:
    from kospeech.pictures import snr_picture

    points = sorted(
        (one.snr, found.cer, *found.interval) for one, found in result.conditions if one.snr is not None
    )
    return _data_url("image/png", snr_picture(np.array(points), result.score.cer)) if points else None


def _example(
    store: Store, result: ReportedSplit, utterance: UtteranceScore, attention: Attention
) -> dict[str, Any]:
    picture = attention(row := result.rows[utterance.id])
    return {
        "utterance": utterance,
        "entry": result.entries[utterance.id],
        "audio": _audio(store, row),
        "picture": picture and _data_url("image/png", picture),
    }


def _audio(store: Store, row: int) -> str | None:
    """As MP3, which every browser plays. A store whose source has gone has no audio to offer."""
    try:
        samples = store.read_audio(row)
    except UnusableUtterance:
        return None
    encoded = io.BytesIO()
    soundfile.write(encoded, samples.clip(-1, 1), SAMPLE_RATE, format="MP3")
    return _data_url("audio/mpeg", encoded.getvalue())


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
