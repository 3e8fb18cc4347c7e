"""Make the sample corpus: templated Korean sentences, spoken by espeak-ng and stored as Ogg Opus.

    python data/make_sample.py OUT

Needs `espeak-ng` and `ffmpeg`. The vocabulary is small and freely combined, so that a small model
hears every syllable often enough to learn it in minutes.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from kospeech.text.hangul import is_syllable
from kospeech.text.notation import NotationSettings, normalize

SEED = 2040
CLIPS = {"train": 720, "dev": 48, "test": 72}
VOICES = ["f1", "f2", "f4", "m1", "m3", "m7"]  # Variants of espeak-ng's voice `ko`.
WORDS_PER_MINUTE = (180, 210)
PITCH = (40, 60)
MAX_SYLLABLES = 80
# 9 kbit/s is the lowest rate at which Opus keeps the band above 4 kHz. `bitexact` makes runs repeatable.
OPUS = (
    "-ar 16000 -c:a libopus -b:a 9k -application voip -frame_duration 60 -fflags +bitexact -flags +bitexact"
)

SPOKEN = NotationSettings(notation="pronunciation", keep_punctuation=True)
WRITTEN = NotationSettings()

FILLERS = ["어/", "음/", "그/", "아/"]
LINKS = ["그리고", "그런데", "그래서", "하지만"]
SUBJECTS = ["나는", "우리는", "친구가", "동생이", "엄마가", "아빠가", "언니도", "선생님이", "할머니가"]
TIMES = [
    *["오늘", "어제", "아까", "아침에", "저녁에", "주말에", "밤에", "방금"],
    *["(2시)/(두 시)에", "(3시)/(세 시)에", "(5시)/(다섯 시)에", "(7시)/(일곱 시)에"],
]
PLACES = ["집에서", "학교에서", "회사에서", "공원에서", "시장에서", "서울에서", "부산에서", "여기서"]
MANNERS = ["같이", "혼자", "다시", "빨리", "많이", "조금", "먼저", "또"]
# The past stem of each verb, and what it can be done to.
VERBS = {
    "먹었": ["밥을", "라면을", "김치를", "사과를", "고기를", "빵을"],
    "마셨": ["물을", "커피를", "우유를", "주스를"],
    "봤": ["영화를", "사진을", "바다를", "(TV)/(티비)를"],
    "샀": ["가방을", "신발을", "우산을", "모자를", "사과 (2개)/(두 개)", "빵 (3개)/(세 개)"],
    "읽었": ["책을", "신문을", "편지를"],
    "들었": ["노래를", "음악을", "라디오를"],
    "했": ["공부를", "운동을", "청소를", "요리를", "전화를"],
    "만났": ["친구를", "동생을", "손님을"],
    "기다렸": ["버스를", "기차를", "손님을"],
}
ACTIONS = [(thing, verb) for verb, things in VERBS.items() for thing in things]
ENDINGS = ["어.", "어?", "어요.", "어요?", "지.", "다.", "네."]
JOINING_ENDINGS = ["고", "고,", "는데,"]


def make_clause(rng: random.Random, syllables: float, endings: list[str]) -> list[str]:
    """A verb with its object, and as many of who, when, where and how as fit in `syllables`."""
    thing, verb = rng.choice(ACTIONS)
    slots = [rng.choice(words) for words in (SUBJECTS, TIMES, PLACES, MANNERS)]
    filled = rng.sample(range(len(slots)), k=max(0, min(len(slots), round((syllables - 6) / 3))))
    return [*(slots[slot] for slot in sorted(filled)), thing, verb + rng.choice(endings)]


def make_transcript(rng: random.Random) -> str:
    """Clauses up to a log-normal length, as in conversation: most turns are short, and a few run on."""
    remaining = min(rng.lognormvariate(2.35, 0.72), MAX_SYLLABLES)
    words: list[str] = []
    while remaining > 21:
        clause = make_clause(rng, rng.uniform(6, 15), rng.choice([ENDINGS, JOINING_ENDINGS]))
        if clause[-1].endswith((".", "?")):
            clause.append(rng.choice(LINKS))
        words += clause
        remaining -= sum(map(is_syllable, "".join(clause)))
    words += make_clause(rng, remaining, ENDINGS)
    return " ".join(annotate(rng, words))


def annotate(rng: random.Random, words: list[str]) -> Iterator[str]:
    """Scatter KsponSpeech's noise tags, fillers, false starts and unclear marks among the words."""
    if rng.random() < 0.15:
        yield rng.choice(["n/", "o/", "b/"])
    for word in words:
        if rng.random() < 0.06:
            yield rng.choice(FILLERS)
        if rng.random() < 0.02 and is_syllable(word[0]):
            yield f"{word[0]}+"
        yield f"{word}*" if rng.random() < 0.01 and is_syllable(word[-1]) else word
        if rng.random() < 0.03:
            yield rng.choice(["b/", "b/", "l/"])


def distinct_transcripts(rng: random.Random) -> Iterator[str]:
    """Transcripts that never repeat a sentence, however it is annotated."""
    seen = set()
    while True:
        transcript = make_transcript(rng)
        fluent = [word for word in transcript.split() if not word.endswith(("/", "+"))]
        sentence = normalize(" ".join(fluent), WRITTEN)
        if sentence not in seen:
            seen.add(sentence)
            yield transcript


def record(rng: random.Random, transcripts: dict[str, str], voice: str, folder: Path) -> None:
    """Write one voice's clips and its `.trans.txt`."""
    folder.mkdir(parents=True)
    lines = "".join(f"{clip} {transcript}\n" for clip, transcript in transcripts.items())
    (folder / f"{voice}.trans.txt").write_text(lines, encoding="utf-8", newline="\n")
    inputs: list[str] = []
    outputs: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        for index, (clip, transcript) in enumerate(transcripts.items()):
            wav = f"{scratch}/{clip}.wav"
            manner = f"-v ko+{voice} -s {rng.randint(*WORDS_PER_MINUTE)} -p {rng.randint(*PITCH)}"
            subprocess.run(
                ["espeak-ng", *manner.split(), "-w", wav, normalize(transcript, SPOKEN)], check=True
            )
            inputs += ["-i", wav]
            outputs += ["-map", str(index), *OPUS.split(), str(folder / f"{clip}.opus")]
        # One call for all: ffmpeg takes longer to start than to encode a clip.
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *inputs, *outputs], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the sample corpus.")
    parser.add_argument("out", type=Path, help="a folder that does not exist yet")
    out = parser.parse_args().out
    if out.exists():
        parser.error(f"{out} exists. Remove it, or name another folder.")
    if not (shutil.which("espeak-ng") and shutil.which("ffmpeg")):
        parser.error("espeak-ng and ffmpeg are needed. On Debian: apt install espeak-ng ffmpeg")

    rng = random.Random(SEED)
    # Short sentences run out first, so deal from a shuffled pool to give each split the same lengths.
    pool = list(islice(distinct_transcripts(rng), sum(CLIPS.values())))
    rng.shuffle(pool)
    for split, count in CLIPS.items():
        for voice in VOICES:
            clips = [f"{voice}-{split}-{number:03}" for number in range(count // len(VOICES))]
            record(rng, {clip: pool.pop() for clip in clips}, voice, out / split / voice)


if __name__ == "__main__":
    main()
