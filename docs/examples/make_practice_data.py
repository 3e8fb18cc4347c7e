"""Write the tutorial's practice data: long recordings, each with a rough script of what is said in it.

It is made from the synthetic sample that comes with kospeech. Each script lacks a line, and has a wrong one.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

from kospeech.config import bundled
from kospeech.text.notation import NotationSettings, normalize

CLIPS_A_SPEAKER, RATE = 40, 16_000
AS_TYPED = NotationSettings(keep_punctuation=True)


def write_joined(path: Path, clips: list[Path], pause: float) -> None:
    sounds = [np.pad(soundfile.read(clip)[0], int(pause * RATE / 2)) for clip in clips]
    soundfile.write(path, np.concatenate(sounds), RATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} already exists. Name a new folder.")
    (talks := folder / "talks").mkdir(parents=True)

    for listing in sorted(bundled("data/sample/train").rglob("*.trans.txt")):
        lines = [line.split(maxsplit=1) for line in listing.read_text("utf-8").splitlines()[:CLIPS_A_SPEAKER]]
        recording = talks / f"{listing.parent.name}.wav"
        write_joined(recording, [listing.with_name(f"{clip}.opus") for clip, _ in lines], pause=1)
        script = [f"발표자: {normalize(text, AS_TYPED)}\n" for _, text in lines]
        script[20] = "발표자: 잠시 쉬었다가 다시 시작하겠습니다.\n"
        del script[10]
        recording.with_suffix(".txt").write_text("".join(script), "utf-8")

    write_joined(folder / "new.wav", sorted(bundled("data/sample/test/f1").glob("*.opus"))[:3], pause=3)
    print(f"Wrote {talks} and {folder / 'new.wav'}")


if __name__ == "__main__":
    main()
