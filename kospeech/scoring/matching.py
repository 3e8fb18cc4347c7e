"""Pairing hypotheses with references, when one file has paths and the other has ids or other paths."""

from collections import defaultdict

from kospeech.errors import KospeechError
from kospeech.scoring.listing import FILE_SUFFIX, Listing


def match_hypotheses(references: Listing, hypotheses: Listing) -> dict[str, str]:
    """The hypotheses under the keys of their references. One that has no reference keeps its own key.

    Keys match by their stem. Where a stem is shared, they match by as many folders as it takes.
    """
    by_ending = defaultdict(list)
    for reference in references.texts:
        for ending in _endings(reference):
            by_ending[ending].append(reference)

    claims = defaultdict(list)
    for key in hypotheses.texts:
        if key in references.texts:
            claims[key].append((float("inf"), key))
        elif shared := next((ending for ending in _endings(key) if ending in by_ending), None):
            reference, *others = by_ending[shared]
            if others:
                raise _ambiguity(hypotheses, key, references, reference, others[0])
            claims[reference].append((len(shared), key))

    renamed = {}
    for reference, claimants in claims.items():
        closest = max(closeness for closeness, _ in claimants)
        key, *rivals = (key for closeness, key in claimants if closeness == closest)
        if rivals:
            raise _ambiguity(references, reference, hypotheses, key, rivals[0])
        renamed[key] = reference
    if not renamed:
        raise KospeechError(
            f"No id in {hypotheses.path} (such as '{next(iter(hypotheses.texts))}') is in {references.path} "
            f"(such as '{next(iter(references.texts))}'). Give both files the same ids or file names."
        )
    return {renamed.get(key, key): text for key, text in hypotheses.texts.items()}


def _endings(key: str) -> list[str]:
    """`a/b/c.wav` ends in `a/b/c`, `b/c` and `c`. Case is ignored, as on Windows."""
    parts = FILE_SUFFIX.sub("", key).lower().replace("\\", "/").split("/")[-32:]  # No real tree is deeper.
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _ambiguity(listing: Listing, key: str, other: Listing, first: str, second: str) -> KospeechError:
    return KospeechError(
        f"{listing.path}, line {listing.lines[key]}: '{key}' could be '{first}' (line {other.lines[first]}) "
        f"or '{second}' (line {other.lines[second]}) in {other.path}. "
        "Name the utterances alike in both files, with the folders that tell them apart."
    )
