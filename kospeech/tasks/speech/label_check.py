"""Finding wrong labels: the clips whose text is least like what a model hears in them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from kospeech.alignment.script import sound_of
from kospeech.data.store.speech import Store
from kospeech.tasks.speech.report import audio_url, write_page

BENEFIT_OF_DOUBT = 8
"""In jamo, so that one misheard word does not make a very short clip the worst."""
NEIGHBOURS = 200
"""How many labels on each side of a clip are tried in its place."""


class Suspect(NamedTuple):
    misfit: float
    """From 0, where the model hears just the label, to 1, where it hears nothing like it."""
    row: int
    heard: str


def rank_labels(store: Store, heard: Mapping[int, str]) -> list[Suspect]:
    """The worst first. `heard` has the model's text for each row."""
    suspects = [Suspect(_misfit(store.entry(row).raw_text, text), row, text) for row, text in heard.items()]
    return sorted(suspects, key=lambda one: (-one.misfit, one.row))


def write_suspects(path: Path, store: Store, suspects: Sequence[Suspect], total: int, least: float) -> None:
    clips = [
        (one, store.entry(one.row), audio_url(store, one.row), _better_label(store, one)) for one in suspects
    ]
    write_page(path, "label_check.html", clips=clips, total=total, least=least)


def _misfit(label: str, heard: str) -> float:
    sounds = sound_of(label), sound_of(heard)
    return Indel.distance(*sounds) / (sum(map(len, sounds)) + BENEFIT_OF_DOUBT)


def _better_label(store: Store, suspect: Suspect) -> tuple[int, str] | None:
    """How far away a row is whose label fits much better, and its id. Shifted rows all show one distance."""
    rows = range(max(0, suspect.row - NEIGHBOURS), min(len(store), suspect.row + NEIGHBOURS + 1))
    texts = {row: store.entry(row).text for row in sorted(rows, key=lambda row: abs(row - suspect.row))}
    text, _, row = process.extractOne(suspect.heard, texts, scorer=Indel.normalized_similarity)
    return (row - suspect.row, store.id(row)) if 2 * _misfit(text, suspect.heard) < suspect.misfit else None
