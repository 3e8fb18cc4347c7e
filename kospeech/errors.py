"""The errors that a user can cause, and so can mend."""

import difflib
from collections.abc import Iterable


class KospeechError(Exception):
    """A user's mistake. The message names the file, line or key, and the remedy."""


class UnusableUtterance(KospeechError):
    """Something that costs one utterance, and never the whole job.

    `reason` is a short fixed phrase that rejections are counted by, such as "truncated audio".
    `detail` says what was found in this one.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason
        self.detail = detail


def suggest(word: str, choices: Iterable[str]) -> str:
    """End a message about an unknown `word` with the nearest of `choices`, or else with them all."""
    known = sorted(choices)
    nearest = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
