"""How much of a corpus was rejected, the limit on that, and what a user can do about it."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kospeech.audio.io.formats import RAW_SUFFIXES
from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds
from kospeech.corpora import Rejection
from kospeech.data.store.speech import StoredUtterance
from kospeech.data.workers import ordered_map
from kospeech.errors import KospeechError
from kospeech.files.names import suffix_of
from kospeech.formats.stores import REJECTED
from kospeech.text.hangul import is_syllable

USUAL_SYLLABLES_PER_SECOND = 2.0, 7.5
"""For the median clip of a corpus, its silences included. TEDx talks have about 5.5."""


class Losses(NamedTuple):
    rejected: int
    usable: int
    seconds: float = 0.0
    """Of the audio that was rejected."""
    share: float = 0.0
    """Those seconds, as a share of all the audio."""
    noun: str = "utterances"

    def check(
        self, limit: float, folder: Path, known: Sequence[Rejection] = (), advice: Sequence[str] = ()
    ) -> None:
        total = self.rejected + self.usable
        if self.usable and self.rejected <= limit * total and self.share <= limit:
            return
        reasons = Counter(rejection.reason for rejection in known).most_common(3)
        commonest = "".join(f", {count:,} for {reason}" for reason, count in reasons)
        said = [f"{self.rejected:,} of {total:,} {self.noun} are unusable{commonest}."]
        if self.seconds:
            said.append(f"They hold {in_hours(self.seconds)}, or {self.share:.0%} of the audio.")
        remedy = [f"Mend them, or raise data.max_rejected (now {limit:g})."] if self.usable else []
        raise KospeechError(" ".join([*said, f"{folder / REJECTED} lists them.", *remedy, *advice]))


def in_hours(seconds: float) -> str:
    return f"{seconds / 3600:,.2f} hours" + (f" ({seconds:,.0f} s)" if seconds < 3600 else "")


def lost_seconds(
    rejections: Sequence[Rejection], kept: Iterable[AudioLocator], audio: AudioSettings, workers: int
) -> list[float]:
    """The audio that each rejection costs, by its header. Audio that is used all the same costs nothing."""
    files = {(one.audio.file, one.audio.member) for one in rejections if one.audio}
    counted = {locator for locator in kept if (locator.file, locator.member) in files}
    # A record whose times cannot be read names its whole recording, but loses only a part of it.
    counted |= {AudioLocator(locator.file, locator.member) for locator in counted}
    lost: dict[int, AudioLocator] = {}
    for place, one in enumerate(rejections):
        if one.audio and one.audio not in counted and not one.reason.startswith("segment out"):
            counted.add(one.audio)
            lost[place] = one.audio
    estimates = ordered_map(partial(estimate_seconds, settings=audio), lost.values(), workers, 4 * workers)
    seconds = dict(zip(lost, estimates, strict=True))
    return [round(seconds.get(place, 0.0), 3) for place in range(len(rejections))]


def suggest_aligning(rejections: Sequence[Rejection]) -> Iterator[str]:
    """A whole recording that is too long for a clip has a script, and not a transcript."""
    too_long = (one.audio for one in rejections if one.reason == "audio too long")
    if not (whole := [audio for audio in too_long if audio and not audio.is_segment]):
        return
    paths = [Path(audio.file) for audio in whole]
    place, first = os.path.commonpath(paths), ""
    if any(audio.member for audio in whole):
        place, first = "FOLDER", "Unpack them into a FOLDER, each with its script in a .txt of its stem. "
    elif not all(path.with_suffix(".txt").is_file() for path in paths):
        first = "Save each script in a .txt of the same stem beside its recording. "
    yield (
        f"{len(whole):,} recording(s) are too long to be one clip, but `align` can cut them at the sentences "
        f"of their scripts. {first}Run this with a pretrained MODEL, and then give clips.jsonl as a source:\n"
        f"  kospeech align {shlex.quote(place)} --out clips.jsonl"
    )


def suggest_pcm_rate(entries: Iterable[StoredUtterance], audio: AudioSettings) -> Iterator[str]:
    """A headerless file does not say its rate, but read at the wrong one its speech is too fast or slow."""
    rates = [
        sum(map(is_syllable, entry.text)) / entry.duration
        for entry in entries
        if suffix_of(entry.audio.member or entry.audio.file) in RAW_SUFFIXES and not entry.audio.pcm
    ]
    rate, (slowest, fastest) = np.median(rates or [0]), USUAL_SYLLABLES_PER_SECOND
    found = f"Read at {audio.pcm_rate:,} Hz, the headerless clips have {rate:.1f} syllables a second"
    if rate > fastest and audio.pcm_rate > 8000:
        likely = 8000 if audio.pcm_rate <= 16000 else 16000
        yield f"{found}, which is faster than people speak. Listen to one, and try audio.pcm_rate={likely}."
    elif 0 < rate < slowest and audio.pcm_rate < 44100:
        yield (
            f"{found}, which is slow. Unless they are mostly silence, they may need a higher audio.pcm_rate, "
            "such as 44100 or 48000, or audio.pcm_channels=2."
        )
