"""Self-contained HTML pages, and the one that explains a score."""

import base64
import io
from collections.abc import Callable, Sequence
from datetime import date
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import soundfile
import yaml

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.data.store.speech import Store
from kospeech.errors import UnusableUtterance
from kospeech.files.writing import write_text
from kospeech.scoring import compare
from kospeech.scoring.analysis import confusions, rates_by
from kospeech.tasks.evaluator import describe_search
from kospeech.tasks.speech.evaluation import SpeechEvaluator, SpeechResult

WORST_UTTERANCES, WORST_SPEAKERS, CONFUSIONS = 12, 20, 10
DURATIONS = {0: "0–1 s", 1: "1–2 s", 2: "2–4 s", 4: "4–8 s", 8: "8–16 s", 16: "over 16 s"}
"""The name of each band, by where it begins."""


def write_page(path: Path, template: str, **values: Any) -> None:
    loader = jinja2.PackageLoader("kospeech.tasks.speech", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["translate"] = values.get("t", str)
    write_text(path, environment.get_template(template).render(values))


def audio_url(store: Store, row: int) -> str | None:
    """As MP3, which every browser plays. A store whose source has gone has no audio to offer."""
    try:
        samples = store.read_audio(row)
    except UnusableUtterance:
        return None
    soundfile.write(encoded := io.BytesIO(), samples.clip(-1, 1), SAMPLE_RATE, format="MP3")
    return _data_url("audio/mpeg", encoded.getvalue())


def write_report(
    path: Path,
    language: str,
    evaluator: SpeechEvaluator,
    models: Sequence[Path],
    results: Sequence[Sequence[Any]],
) -> None:
    """`models` are the checkpoint and any baseline, and `results` has theirs for each split."""
    file = Path(__file__).with_name(f"report.{language}.yaml")
    phrases = {} if language == "en" else yaml.safe_load(file.read_text("utf-8"))

    def say(phrase: str, *values: Any) -> str:
        return phrases.get(phrase, phrase).format(*values)

    # With no more of this machine's folders than tells them apart.
    title, *baseline = (Path(*model.resolve().parts[-2:]) for model in models)
    write_page(
        path,
        "report.html",
        t=say,
        language=language,
        title=title,
        baseline=baseline and baseline[0],
        corpus=", ".join(Path(source).name for source in evaluator.store.sources),
        date=date.today().isoformat(),
        search=describe_search(evaluator.search),
        splits=[_split(evaluator, say, *of_split) for of_split in results],
    )


def _split(
    evaluator: SpeechEvaluator,
    say: Callable[..., str],
    result: SpeechResult,
    baseline: SpeechResult | None = None,
) -> dict[str, Any]:
    import pandas as pd

    from kospeech.pictures import snr_picture

    store, utterances = evaluator.store, result.score.utterances
    others = baseline.score.utterances if baseline else []
    entries = list(map(store.entry, result.rows))

    def rates(groups: Any) -> list[tuple[Any, Any]]:
        return list(zip_longest(rates_by(utterances, groups), rates_by(others, groups) if others else ()))

    seconds, edges = [one.duration for one in entries], [*DURATIONS, np.inf]
    bands = pd.cut(seconds, edges, right=False, labels=[*DURATIONS.values()])
    speakers = rates([one.speaker or say("unknown") for one in entries])
    points = [
        (one.snr, found.cer, *found.interval) for one, found in result.conditions if one.snr is not None
    ]
    picture = snr_picture(np.array(sorted(points)), result.score.cer, say) if points else None
    wrong = [clip for clip in zip(utterances, entries, result.rows, strict=True) if clip[0].errors]
    return {
        "name": result.split,
        "score": result.score,
        "trained_on": result.figures["trained_on"],
        "drafts": result.figures["drafts"],
        "conditions": result.conditions,
        "snr_picture": _data_url("image/png", picture),
        "by_duration": rates(bands),
        "by_source": "sources" in result.figures and rates(list(map(store.source_name, result.rows))),
        "baseline": baseline,
        "comparison": baseline and compare(result.score, baseline.score),
        "baseline_texts": {one.id: one.hypothesis for one in others},
        "by_speaker": sorted(speakers, key=lambda pair: -pair[0]["cer"])[:WORST_SPEAKERS],
        "speakers": len(speakers),
        "confusions": {name: one.most_common(CONFUSIONS) for name, one in confusions(utterances).items()},
        "worst": [
            (one, entry, audio_url(store, row), _data_url("image/png", evaluator.attention_picture(row)))
            for one, entry, row in sorted(wrong, key=lambda clip: -clip[0].errors)[:WORST_UTTERANCES]
        ],
    }


def _data_url(kind: str, data: bytes | None) -> str | None:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}" if data else None
