"""A prompt and hot words for one call, which stay with its clips in whichever batch they are decoded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kospeech.decoding.hotwords import HotwordScorer


@dataclass(frozen=True)
class Hints:
    prompt: str | None = None
    """It takes the place of `decode.prompt`."""
    hotwords: HotwordScorer | None = None
    """They add to `decode.hotwords`."""
    beam: int = 1
    """It widens a narrower `decode.beam`, for the whole of the clip's batch."""

    def on(self, clip: np.ndarray) -> np.ndarray:
        """The same samples. They and any part that is cut from them now have these hints."""
        if self == NO_HINTS:
            return clip
        hinted = clip.view(_Hinted)
        hinted.hints = self
        return hinted


NO_HINTS = Hints()


class _Hinted(np.ndarray):
    hints: Hints

    def __array_finalize__(self, source: Any) -> None:
        self.hints = hints_of(source)


def hints_of(clip: np.ndarray) -> Hints:
    return getattr(clip, "hints", NO_HINTS)
