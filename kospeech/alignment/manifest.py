"""Aligned clips as a manifest that `prepare` reads."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kospeech.alignment.aligning import AlignedClip
from kospeech.alignment.turns import names_a_role
from kospeech.audio.settings import AudioSettings
from kospeech.files.drafts import RecordedDrafts, draft_fields
from kospeech.files.names import disk_name
from kospeech.files.text import read_text
from kospeech.files.tree import SourceFile
from kospeech.inference.output.manifest import how_it_was_read


def clip_records(
    recording: Path, script: Path, clips: Iterable[AlignedClip], audio: AudioSettings
) -> Iterator[dict[str, Any]]:
    stem = disk_name(recording.stem)
    is_draft = RecordedDrafts().holds(SourceFile(script.name, str(script)), stem, read_text(script))
    for sentence, start, end, score in clips:
        record = {
            "audio_filepath": str(recording.resolve()),
            "offset": start,
            "duration": round(end - start, 2),
            **how_it_was_read(recording, audio),
            "text": sentence.text,
            "score": score,
            "line": sentence.line,
        }
        if name := sentence.speaker:
            record["speaker"] = f"{disk_name(recording.as_posix())}: {name}" if names_a_role(name) else name
        yield record | (draft_fields(sentence.text) if is_draft else {})
