"""The words of a changing text that can be relied on, because two guesses in a row agreed on them."""

import re
from itertools import accumulate, takewhile

from rapidfuzz.distance import Levenshtein


class Settling:
    def __init__(self) -> None:
        self.settled, self._open = "", list[str]()

    @property
    def text(self) -> str:
        return " ".join([self.settled, *self._open]).strip()

    def guess(self, text: str) -> None:
        """Its last word is never settled, as it may have been cut short."""
        words = beyond(text, self.settled).split()
        pairs = zip(words[:-1], self._open, strict=False)
        agreed = len(list(takewhile(lambda pair: letters(pair[0]) == letters(pair[1]), pairs)))
        self.settled, self._open = " ".join([self.settled, *words[:agreed]]).strip(), words[agreed:]


def beyond(text: str, beginning: str) -> str:
    """The words of `text` after those that are most like `beginning`."""
    words, wanted = text.split(), letters(beginning)
    distances = [Levenshtein.distance(one, wanted) for one in accumulate(map(letters, words), initial="")]
    return " ".join(words[distances.index(min(distances)) :])


def letters(text: str) -> str:
    return re.sub(r"\W", "", text)
