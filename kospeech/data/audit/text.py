"""An audit as `kospeech prepare` prints it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from kospeech.console import format_table, list_counts
from kospeech.data.audit.findings import Audit
from kospeech.data.prepare.rejections import in_hours
from kospeech.data.store.base import REJECTED
from kospeech.data.store.speech import FLAGGED


def describe_audit(found: Audit, folder: Path) -> Iterator[str]:
    yield f"Layout: {', '.join(found.layouts)}"
    yield from found.notes
    rows = [
        (
            name,
            f"{split['clips']:,}",
            f"{split['hours']:,.2f}",
            f"{split['speakers'] or 'unknown'}",
            " / ".join(f"{seconds:.1f}" for seconds in split["seconds"]),
            " / ".join(f"{characters:.0f}" for characters in split["characters"]),
        )
        for name, split in found.splits.items()
    ]
    yield "\n" + format_table(("Split", "Clips", "Hours", "Speakers", "Seconds*", "Characters*"), rows)
    yield "* shortest / median / longest\n\nTranscripts"
    yield from (f"  before  {raw}\n  after   {text}" for raw, text in found.samples)
    yield f"\nLeftover marks: {list_counts(found.leftover_marks)}"
    yield f"Characters outside the vocabulary: {list_counts(found.outside_vocabulary)}"
    yield f"Speakers shared with train: {_shared_speakers(found)}"
    yield from describe_reasons("Rejected", found.rejections, folder / REJECTED, found.rejected_hours)
    yield from describe_reasons(
        "Flagged, and kept", Counter(one.flag for one in found.flags), folder / FLAGGED
    )


def audit_findings(found: Audit, folder: Path) -> Iterator[str]:
    """In brief, for a run that has prepared its own source."""
    yield from found.notes
    if len(found.splits) > 1:
        yield f"Speakers shared with train: {_shared_speakers(found)}"
    if found.outside_vocabulary:
        yield f"Characters outside the vocabulary: {list_counts(found.outside_vocabulary)}"
    if flags := Counter(one.flag for one in found.flags):
        yield f"Flagged, and kept: {list_counts(flags)}. They are listed in {folder / FLAGGED}"


def leak_warnings(found: Audit) -> Iterator[str]:
    flags = Counter(one.flag for one in found.flags)
    for split in found.splits:
        shared = {
            "speaker(s)": len(found.shared_speakers.get(split, ())),
            "clip(s)": flags[f"audio shared between train and {split}"],
        }
        if what := " and ".join(f"{count:,} {name}" for name, count in shared.items() if count):
            yield f"{split} shares {what} with train, so its score is better than new speech would get."


def describe_reasons(
    title: str, counts: Mapping[str, int], listing: Path, hours: Mapping[str, float] | None = None
) -> Iterator[str]:
    def with_audio(hours: float) -> str:
        return f", with {in_hours(3600 * hours)} of audio" if hours else ""

    hours = hours or {}
    total = f"{sum(counts.values()):,}{with_audio(sum(hours.values()))}, listed in {listing}"
    yield f"\n{title}: {total if counts else 'none'}"
    yield from (
        f"{count:>8,}  {reason}{with_audio(hours.get(reason, 0))}" for reason, count in counts.items()
    )


def _shared_speakers(found: Audit) -> str:
    shared = list_counts({split: len(speakers) for split, speakers in found.shared_speakers.items()})
    if not (unknown := sum(found.unknown_speakers.values())):
        return shared
    known = f"unknown for {unknown:,} clips that name no speaker, and {shared} among the others"
    return (
        f"{known if any(split['speakers'] for split in found.splits.values()) else 'unknown'}. If dev or "
        "test has voices from train, its score is better than new speakers would get."
    )
