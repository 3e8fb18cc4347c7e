"""Clips of recordings as a NeMo manifest, which `prepare` reads."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from kospeech.audio.io.formats import RAW_SUFFIXES
from kospeech.audio.io.settings import AudioSettings
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.files.outputs import OutputGuard, json_records
from kospeech.files.writing import write_json_lines
from kospeech.files.written import is_unchanged_output


class Manifest:
    """It is claimed at once as a file of this `kind`, and written only when it is whole."""

    def __init__(self, guard: OutputGuard, path: Path, kind: str) -> None:
        guard.claim(path, kind)
        if path.suffix.lower() != ".jsonl":
            raise KospeechError(f"{path} should end in .jsonl, by which `prepare` knows a manifest.")
        self.path, self._kind, self.clips = path, kind, list[dict[str, Any]]()

    @property
    def minutes(self) -> float:
        return sum(clip["duration"] for clip in self.clips) / 60

    def add(self, recording: Path, audio: AudioSettings, start: float, end: float, **fields: Any) -> None:
        """With the keys by which `prepare` hears what was heard under `audio`. A field may be None."""
        clip = {
            "audio_filepath": str(recording.resolve()),
            "offset": start,
            "duration": round(end - start, 3),
        }
        clip |= {"channel": audio.channel, "track": audio.track}
        if recording.suffix.lower() in RAW_SUFFIXES:
            clip |= audio.pcm._asdict()
        self.clips.append({key: value for key, value in (clip | fields).items() if value is not None})

    def write(self, failed: Collection[Path] = ()) -> None:
        """The recordings that have `failed` today keep the clips that they gave before."""
        if failed and is_unchanged_output(self.path, self._kind):
            wanted = {str(path.resolve()) for path in failed}
            if earlier := [one for one in json_records(self.path) if one["audio_filepath"] in wanted]:
                say(f"The recordings that failed keep their {len(earlier):,} earlier clips.")
                self.clips += earlier
        write_json_lines(self.path, self.clips)
