"""What tuning has gained and lost: each tuned Whisper against the one that it started from.

All run as `transcribe` runs them, with one beam. The long recording is the test clips with short pauses,
and it has a beam of 1.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
from common import RATE, labelled_clips, mixed, print_hardware
from whisper_decoding import PAUSE_SECONDS, write_export

import kospeech
from kospeech.audio.io.reading import AudioSettings, stream_audio
from kospeech.scoring import Score, score
from kospeech.scoring.comparison import compare
from kospeech.scoring.rules import RULES

SNR = 5


def hear(name: str, args: argparse.Namespace, test: dict, other: dict) -> Iterator[tuple[str, Score, set]]:
    """For each measure, the score, and the clips whose text ends in a mark."""
    recognizer = kospeech.load(name, f"decode.beam={args.beam}")

    def scored(clips: dict, rule: str = "speechbrain") -> tuple[Score, set]:
        heard = recognizer.recognize_many([sound for sound, _ in clips.values()], words=False)
        texts = {key: one.text for key, one in zip(clips, heard, strict=True)}
        marked = {key for key, text in texts.items() if text.endswith((".", "?", "!"))}
        return score({key: text for key, (_, text) in clips.items()}, texts, RULES[rule]), marked

    yield "test", *scored(test)
    if other:
        yield "other speech", *scored(other, "fair")
    if args.noise:
        noises = [
            np.concatenate([*stream_audio(one, AudioSettings())]) for one in sorted(args.noise.iterdir())
        ]
        noisy = {
            key: (mixed(sound, sound.var(), noises[n % len(noises)], SNR, n), text)
            for n, (key, (sound, text)) in enumerate(test.items())
        }
        yield f"test at {SNR} dB", *scored(noisy)
    if args.long:
        sound = np.concatenate([np.pad(one, (0, int(PAUSE_SECONDS * RATE))) for one, _ in test.values()])
        text = " ".join(text for _, text in test.values())
        recognizer = kospeech.load(name, "decode.beam=1")
        yield "long", *scored({"long": (sound, text)})
        yield "long, faster-whisper", score({"long": text}, {"long": theirs(name, sound)}), set()


def theirs(name: str, sound: np.ndarray) -> str:
    """With its real pad, its timestamps and its guards."""
    import torch
    from faster_whisper import WhisperModel

    with tempfile.TemporaryDirectory() as folder:
        write_export(name, f"{folder}/model")
        soundfile.write(f"{folder}/long.wav", sound, RATE)
        model = WhisperModel(
            f"{folder}/model", "cpu", compute_type="int8", cpu_threads=torch.get_num_threads()
        )
        return "".join(one.text for one in model.transcribe(f"{folder}/long.wav", "ko", beam_size=1)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", type=Path, help="a corpus")
    parser.add_argument("untuned")
    parser.add_argument("tuned", nargs="+")
    parser.add_argument("--other", type=Path, help="a corpus of another kind of speech")
    parser.add_argument("--noise", type=Path, help="a folder of noises")
    parser.add_argument("--long", action="store_true", help="also here and in faster-whisper")
    parser.add_argument("--beam", type=int, default=4)
    args = parser.parse_args()
    print_hardware()
    corpora = labelled_clips(args.test), labelled_clips(args.other) if args.other else {}
    before = {measure: found for measure, *found in hear(args.untuned, args, *corpora)}
    for name in args.tuned:
        print(name)
        for measure, after, marked in hear(name, args, *corpora):
            untuned, was_marked = before[measure]
            low, high = compare(after, untuned).interval
            change = f"{after.errors / untuned.errors - 1:+.1%} errors, {low:+.2f} to {high:+.2f} points"
            marks = f", {len(marked & was_marked)} of {len(was_marked)} final marks" * (
                measure == "other speech"
            )
            print(f"  {measure}: CER {untuned.cer:.2f} → {after.cer:.2f} ({change}){marks}", flush=True)


if __name__ == "__main__":
    main()
