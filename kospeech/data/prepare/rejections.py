"""How much of a corpus was rejected, in utterances and in audio, and the limit on both."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, estimate_seconds
from kospeech.corpora import Rejection
from kospeech.data.workers import ordered_map
from kospeech.errors import KospeechError


@dataclass(frozen=True)
class Losses:
    rejected: int
    usable: int
    seconds: float
    """Of the audio that was rejected."""
    share: float
    """Those seconds, as a share of all the audio."""

    def check(
        self, limit: float, listing: Path, known: Sequence[Rejection] = (), advice: Sequence[str] = ()
    ) -> None:
        total = self.rejected + self.usable
        if self.usable and self.rejected <= limit * total and self.share <= limit:
            return
        reasons = Counter(rejection.reason for rejection in known).most_common(3)
        commonest = "".join(f", {count:,} for {reason}" for reason, count in reasons)
        hours = (
            f" They hold {in_hours(self.seconds)}, or {self.share:.0%} of the audio." if self.seconds else ""
        )
        remedy = [f"Mend them, or raise data.max_rejected (now {limit:g})."] if self.usable else []
        problem = f"{self.rejected:,} of {total:,} utterances are unusable{commonest}.{hours}"
        raise KospeechError(" ".join([problem, f"{listing} lists them.", *remedy, *advice]))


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
    for place, rejection in enumerate(rejections):
        if (
            rejection.audio not in counted
            and rejection.audio
            and not rejection.reason.startswith("segment out")
        ):
            counted.add(rejection.audio)
            lost[place] = rejection.audio
    estimates = ordered_map(partial(estimate_seconds, settings=audio), lost.values(), workers, 4 * workers)
    seconds = dict(zip(lost, estimates, strict=True))
    return [round(seconds.get(place, 0.0), 3) for place in range(len(rejections))]
