"""Rolling captions, which keep a line on the screen while the next is said, as cues with each line once."""

from collections.abc import Sequence
from itertools import pairwise

from kospeech.files.subtitles import Cue

_FLASH_SECONDS = 0.05
"""YouTube scrolls with a cue of 10 ms that only repeats a line."""
_PAUSE_SECONDS = 0.5


def unroll(cues: Sequence[Cue]) -> list[Cue]:
    """People repeat themselves too, so only a file that rolls as a rule is changed."""
    steps = [(before, cue) for before, cue in pairwise(cues) if _follows_at_once(before, cue)]
    rolled = sum(_rolls(*step) for step in steps)
    return _without_repeats(cues) if rolled and 2 * rolled >= len(steps) else list(cues)


def end_at_next(cues: Sequence[Cue]) -> list[Cue]:
    """Another way to roll is a cue for each line, which stays while the next one is said."""
    lingering = [_lingers(*step) for step in pairwise(cues)]
    if 2 * sum(lingering) <= len(lingering):
        return list(cues)
    ends = (after.start if _lingers(cue, after) else cue.end for cue, after in pairwise(cues))
    return [*(cue._replace(end=end) for cue, end in zip(cues, ends, strict=False)), cues[-1]]


def _without_repeats(cues: Sequence[Cue]) -> list[Cue]:
    kept = [cues[0]]
    for before, cue in pairwise(cues):
        rest, lines = _new_text(before, cue)
        is_at_once = _follows_at_once(before, cue)
        if not lines and not is_at_once:
            kept.append(cue)
        elif rest:  # A line that grows word by word is one clip, and so is a cue that also begins another.
            kept[-1] = kept[-1]._replace(end=cue.end, text="\n".join([kept[-1].text + rest, *lines]))
        elif lines:
            kept.append(cue._replace(text="\n".join(lines)))
        elif _is_flash(cue):
            kept[-1] = kept[-1]._replace(end=cue.end)
    return kept


def _new_text(before: Cue, cue: Cue) -> tuple[str, list[str]]:
    """What `cue` adds to the last line of the cue `before`, and its new lines."""
    old, new = before.lines, cue.lines
    # A line that is said twice stands twice, so the reading that leaves a new line is tried first.
    for count in (*range(len(new) - 1, 0, -1), len(new)):
        *whole, last = new[:count]
        if count <= len(old) and whole == old[-count:-1] and f"{last} ".startswith(f"{old[-1]} "):
            return last.removeprefix(old[-1]), new[count:]
    return "", new


def _rolls(before: Cue, cue: Cue) -> bool:
    rest, lines = _new_text(before, cue)
    if rest:  # After `네`, the cue `네 맞아요` is more likely an answer than a line that grows.
        return len(before.lines[-1]) > 1 and cue.start - (before.end or 0) < _FLASH_SECONDS
    return lines != cue.lines and (bool(lines) or _is_flash(cue) or len(before.lines) > len(cue.lines))


def _follows_at_once(before: Cue, cue: Cue) -> bool:
    return before.end is not None and cue.start - before.end < _PAUSE_SECONDS


def _is_flash(cue: Cue) -> bool:
    return cue.end is not None and cue.end - cue.start < _FLASH_SECONDS


def _lingers(cue: Cue, after: Cue) -> bool:
    return cue.voice == after.voice and cue.start < after.start < (cue.end or 0) <= (after.end or 0)
