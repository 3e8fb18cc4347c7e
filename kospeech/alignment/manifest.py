"""Aligning many recordings into one manifest, and a list of what was left out."""

import math
from collections.abc import Iterable
from pathlib import Path

from kospeech.alignment.aligning import align_words, loudness
from kospeech.alignment.script import names_a_role, read_script
from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.audio.io.reading import stream_audio
from kospeech.console import progress_bar, say
from kospeech.errors import KospeechError
from kospeech.files.drafts import RecordedDrafts, draft_fields
from kospeech.files.names import disk_name
from kospeech.files.outputs import OutputGuard
from kospeech.files.text import read_text
from kospeech.files.tree import SourceFile
from kospeech.files.writing import write_lines
from kospeech.inference import Recognizer
from kospeech.inference.output.journal import Journal
from kospeech.inference.output.manifest import Manifest


class AlignedManifest(Manifest):
    def __init__(self, guard: OutputGuard, path: Path, recordings: Iterable[Path]) -> None:
        self.scripts = {recording: _script_of(recording) for recording in recordings}
        self.listing, self._left_out = path.parent / f"{path.stem}.left-out.log", list[str]()
        self.failed: dict[Path, str] = {}
        self.characters = self.kept_characters = 0
        guard.protect([*self.scripts, *self.scripts.values()])
        super().__init__(guard, path, "a manifest of aligned clips")
        guard.claim(self.listing, "a list of what was left out")

    def align(self, recognizer: Recognizer, journal: Journal, min_score: float) -> None:
        """Align every recording, and write both files."""
        for number, recording in enumerate(self.scripts, 1):
            say(f"Aligning {recording} ({number:,} of {len(self.scripts):,})")
            self._align(recognizer, journal, recording, min_score)
        if not self.clips:
            raise KospeechError(
                f"No sentence became a clip, so {self.path} is not written. Check that each script belongs "
                "to its recording, or use a better model."
                + "".join(f"\n  {line[:300]}" for line in self._left_out[:5])
            )
        self.write(self.failed)
        write_lines(self.listing, self._left_out)

    def _align(self, recognizer: Recognizer, journal: Journal, recording: Path, min_score: float) -> None:
        """Only the words and the loudness of the recording are held in memory."""
        try:
            sentences = read_script(script := self.scripts[recording])
            levels = loudness(stream_audio(recording, recognizer.audio))
        except KospeechError as error:
            say(f"kospeech align: {recording}: {error}")
            self.failed[recording] = str(error)
            self._left_out.append(f"{recording}: {error}")
            return
        with progress_bar("Seconds heard", math.ceil(len(levels) / FRAMES_PER_SECOND)) as journal.on_decoded:
            words = [word for segment in recognizer.recognize(recording).segments for word in segment.words]
        clips, unused_text, unused_speech = align_words(words, levels, sentences, min_score)
        say(f"Kept {len(clips):,} of {len(clips) + len(unused_text):,} sentences.")
        self.characters += sum(len(sentence.text) for sentence in sentences)
        self.kept_characters += sum(len(clip.sentence.text) for clip in clips)

        document = SourceFile(script.name, str(script))
        is_draft = RecordedDrafts().holds(document, disk_name(recording.stem), read_text(script))
        for sentence, start, end, score in clips:
            if (speaker := sentence.speaker) and names_a_role(speaker):
                speaker = f"{disk_name(recording.as_posix())}: {speaker}"
            fields = {"text": sentence.text, "score": score, "line": sentence.line, "speaker": speaker}
            marks = draft_fields(sentence.text) if is_draft else {}
            self.add(recording, recognizer.audio, start, end, **fields, **marks)
        note = self._left_out.append
        for sentence, reason in unused_text:
            note(f"{script}, line {sentence.line}: '{sentence.text}' is not used, as {reason}.")
        for run in unused_speech:
            note(f"{recording}, {run.start:.1f} to {run.end:.1f} s: no clip holds '{run.text}'.")


def _script_of(recording: Path) -> Path:
    candidates = [recording.parent / f"{recording.stem}{suffix}" for suffix in (".txt", ".TXT")]
    return next(filter(Path.is_file, candidates), candidates[0])
