"""Signs that a corpus needs other settings or another command, each with what to type."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from kospeech.audio.io.formats import RAW_SUFFIXES
from kospeech.audio.io.reading import AudioSettings
from kospeech.corpora import Rejection
from kospeech.data.store.speech import StoredUtterance
from kospeech.files.names import suffix_of
from kospeech.text.hangul import is_syllable

USUAL_SYLLABLES_PER_SECOND = 2.0, 7.5
"""For the median clip of a corpus, its silences included. TEDx talks have about 5.5."""
ENOUGH_CLIPS = 2000


def suggest_aligning(rejections: Sequence[Rejection]) -> Iterator[str]:
    """A whole recording that is too long for a clip has a script, and not a transcript."""
    too_long = (one.audio for one in rejections if one.reason == "audio too long")
    if not (whole := [audio for audio in too_long if audio and audio.start is audio.end is None]):
        return
    paths = [Path(audio.file) for audio in whole]
    place, first = os.path.commonpath(paths), ""
    if any(audio.member for audio in whole):
        place, first = "FOLDER", "Unpack them into a FOLDER, each with its script in a .txt of its stem. "
    elif not all(path.with_suffix(".txt").is_file() for path in paths):
        first = "Save each script in a .txt of the same stem beside its recording. "
    yield (
        f"{len(whole):,} recording(s) are too long to be one clip, but `align` can cut them at the sentences "
        f"of their scripts. {first}Run this, and then give clips.jsonl as a source:\n"
        f"  kospeech align --checkpoint openai/whisper-base {shlex.quote(place)} --out clips.jsonl"
    )


def suggest_pcm_rate(entries: Sequence[StoredUtterance], audio: AudioSettings) -> Iterator[str]:
    """A headerless file does not say its rate, but read at the wrong one its speech is too fast or slow."""
    raw = [
        entry
        for entry in entries
        if suffix_of(entry.audio.member or entry.audio.file) in RAW_SUFFIXES and not entry.audio.pcm
    ]
    some = raw[:: max(1, len(raw) // ENOUGH_CLIPS)]
    if not some:
        return
    rate = float(np.median([sum(map(is_syllable, entry.text)) / entry.duration for entry in some]))
    slowest, fastest = USUAL_SYLLABLES_PER_SECOND
    found = f"Read at {audio.pcm_rate:,} Hz, the headerless clips have {rate:.1f} syllables a second"
    if rate > fastest and audio.pcm_rate > 8000:
        likely = 8000 if audio.pcm_rate <= 16000 else 16000
        yield f"{found}, which is faster than people speak. Listen to one, and try audio.pcm_rate={likely}."
    elif 0 < rate < slowest and audio.pcm_rate < 44100:
        yield (
            f"{found}, which is slow. Unless they are mostly silence, they may need a higher audio.pcm_rate, "
            "such as 44100 or 48000, or audio.pcm_channels=2."
        )
