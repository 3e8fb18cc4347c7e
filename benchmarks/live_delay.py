"""The trade between delay and CER, for a streaming model at several sizes of chunk, or for any other model.

The CER is that of the split's clips, each in a stream of its own. For the delay, they are joined into one
stream, which arrives in real time by a simulated clock. A word ends where a better CTC model aligns its last
token.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from common import RATE, print_hardware, read_split
from matplotlib.figure import Figure

import kospeech
from kospeech.cli.arguments import print_table
from kospeech.inference import Recognizer, Word
from kospeech.inference.word_times import group_words
from kospeech.scoring import score

PIECE, GAP_SECONDS, PATIENCE_SECONDS = 320, 1.0, 5.0


class Shown(NamedTuple):
    clock: float
    finals: str
    partial: str


def said_words(aligner: str, clips: list[np.ndarray], texts: list[str], starts: np.ndarray) -> list[Word]:
    """Those of two syllables or more, since shorter ones turn up by chance."""
    backend, words = kospeech.load(aligner, "decode.search=ctc_greedy").backend, []
    head, tokenizer = backend.heads["ctc"], backend.tokenizer
    for clip, text, start in zip(clips, texts, starts, strict=False):
        steps = backend.recognize([clip])[0].steps
        with torch.no_grad():
            found = group_words(
                head.align(steps, tokenizer.encode(text)), tokenizer, len(clip) / RATE / len(steps)
            )
        words += [Word(one.text, start + one.start, start + one.end, 1) for one in found if len(one.text) > 1]
    return words


def listen(recognizer: Recognizer, recording: np.ndarray) -> list[Shown]:
    """A piece is taken when it has arrived and the one before it is done."""
    stream, clock, shown = recognizer.stream(), 0.0, [Shown(0.0, "", "")]
    for first in [*range(0, len(recording), PIECE), None]:
        began = time.perf_counter()
        update = stream.finish() if first is None else stream.feed(recording[first : first + PIECE])
        clock = max(clock, update.seconds) + time.perf_counter() - began
        if update.finals or update.partial != shown[-1].partial:
            shown.append(Shown(clock, " ".join(one.text for one in update.finals), update.partial))
    return shown


def delays(words: list[Word], shown: list[Shown]) -> list[float]:
    """For the words that appear at all, in partial or in final text."""
    clocks, found = np.array([one.clock for one in shown]), []
    for word in words:
        for place in range(*clocks.searchsorted([word.start + 1e-6, word.end + PATIENCE_SECONDS])):
            now, before = shown[place], shown[place - 1]
            if f"{now.finals} {now.partial}".count(word.text) > before.partial.count(word.text):
                found.append(now.clock - word.end)
                break
    return found


def report_repeating(recognizer: Recognizer, recording: np.ndarray, text: str, words: list[Word]) -> None:
    offline, shown = recognizer.transcribe(recording), listen(recognizer, recording)
    cers = [score({"": text}, {"": one}).cer for one in (offline, " ".join(one.finals for one in shown))]
    median, slow = np.percentile(found := delays(words, shown), [50, 90])
    print(f"CER {cers[0]:.2f} offline, and {cers[1]:.2f} live ({cers[1] / cers[0] - 1:+.1%})")
    print(f"{len(found)} of {len(words)} words appear, after a median of {median:.2f} s (90%: {slow:.2f} s)")
    print(f"The last text comes {shown[-1].clock - words[-1].end:.2f} s after the last word")


def draw(path: Path, points: dict[float, tuple[float, float]], offline: float) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(
        *zip(*points.values(), strict=True), "o-", color="#22577a", label="Live, by the size of a chunk"
    )
    for chunk, point in points.items():
        axes.annotate(f"{chunk:g} s", point, xytext=(5, 6), textcoords="offset points")
    axes.axhline(offline, color="#c8553d", linestyle="--", label="Offline")
    axes.set(xlabel="Median seconds from the end of a word to its first appearance", ylabel="CER (%)")
    axes.margins(0.15, 0.25)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a prepared folder")
    parser.add_argument("checkpoint")
    parser.add_argument("aligner", help="a checkpoint with a CTC head, such as of pretrained_listener")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--chunks", type=float, nargs="+", default=[0.16, 0.32, 0.64, 1.28])
    parser.add_argument("--split", default="test")
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    args = parser.parse_intermixed_args()
    print_hardware()
    split = read_split(args.store, args.split)
    clips, texts = [one.samples for one in split], [one.text for one in split]
    references = {str(number): one.raw_text for number, one in enumerate(split)}
    spaced = [np.pad(clip, (0, int(GAP_SECONDS * RATE))) for clip in clips]
    words = said_words(args.aligner, clips, texts, np.cumsum([0, *map(len, spaced)]) / RATE)
    recording = np.concatenate(spaced)
    recording += np.random.default_rng(0).normal(0, 1e-3, len(recording)).astype(np.float32)

    def cer_on_clips(recognizer: Recognizer) -> float:
        heard = (segment.text for segment in recognizer.backend.decode_untimed(clips))
        return score(references, dict(zip(references, heard, strict=True))).cer

    if "stream" not in (whole := kospeech.load(args.checkpoint, *args.overrides)).backend.can:
        report_repeating(whole, recording, " ".join(references.values()), words)
        return
    offline = cer_on_clips(kospeech.load(args.checkpoint, *args.overrides, "decode.chunk_seconds=null"))
    table, points = [("offline", f"{offline:.1f}", *[""] * 5)], {}
    for chunk in args.chunks:
        recognizer = kospeech.load(args.checkpoint, *args.overrides, f"decode.chunk_seconds={chunk}")
        cer, shown = cer_on_clips(recognizer), listen(recognizer, recording)
        joined = score({"": " ".join(references.values())}, {"": " ".join(one.finals for one in shown)}).cer
        median, slow = np.percentile(found := delays(words, shown), [50, 90])
        points[chunk], more = (median, cer), f"{cer / offline - 1:+.1%}"
        table.append(
            (
                f"{chunk:g} s",
                f"{cer:.1f}",
                more,
                f"{joined:.1f}",
                f"{median:.2f}",
                f"{slow:.2f}",
                f"{len(found)}",
            )
        )
    print_table(
        ("Chunk", "CER", "Errors", "CER, joined", "Median delay", "90%", f"Words of {len(words)}"), table
    )
    if args.plot:
        draw(args.plot, points, offline)


if __name__ == "__main__":
    main()
