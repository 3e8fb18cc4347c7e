"""Files that `kospeech score` reads as one text: subtitles, and the record of a meeting."""

import re
from pathlib import Path

from kospeech.errors import KospeechError
from kospeech.files.subtitles import SUBTITLE_SUFFIXES, Cue, parse_cues
from kospeech.files.text import read_text
from kospeech.scoring.listing import is_prose, without_key

_CHANNEL = re.compile(r"(?<!\S)\[[0-9]{1,2}\](?!\S)")


def are_whole_texts(paths: list[Path], is_plain: bool) -> bool:
    """Without `is_plain`, lines with no ids are more likely a list that has lost them."""
    has_subtitles = any(path.suffix.lower() in SUBTITLE_SUFFIXES for path in paths)
    return has_subtitles or (is_plain and any(path.is_file() and is_prose(read_text(path)) for path in paths))


def read_whole_text(path: Path) -> str:
    """What was said, with no times, speakers' names or numbers of channels."""
    from kospeech.corpora.rolling import unroll
    from kospeech.corpora.speaker_names import take_names

    text, suffix = read_text(path), path.suffix.lower()
    if suffix in SUBTITLE_SUFFIXES:
        cues = unroll(parse_cues(text, suffix, str(path)))
    elif len(lines := [line for line in text.split("\n") if line.strip()]) < 2 or is_prose(text):
        said = lines if lines[1:] else map(without_key, lines)
        cues = [Cue(0, None, line) for line in said if line.strip()]
    else:
        raise KospeechError(
            f"{path} seems to list utterances, and the other file is one whole text. Give the text of one "
            "recording in each, or give both files the same ids."
        )
    return _CHANNEL.sub(" ", " ".join(line for cue in take_names(cues) for line in cue.lines))
