"""The same Whisper in kospeech and in faster-whisper, both in int8: one clip, a folder and a long recording.

Each side has a process of its own, and they are timed alternately. faster-whisper gets our export, because
the int8 weights of its own converter overflow on a CPU without VNNI. It is kept from importing torch.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import soundfile

RATE, PAUSE_SECONDS, CLIP_SECONDS = 16_000, 0.3, 3
THREADS = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
OURS, THEIRS = "kospeech", "faster-whisper"
THEIR_PROGRAM = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from faster_whisper import WhisperModel
model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[3]))
segments, _ = model.transcribe(sys.argv[2], "ko", beam_size=1, without_timestamps=True)
print(next(iter(segments)).text, flush=True)
"""


@cache
def our_recognizer(name: str, beam: int):
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # As `kospeech transcribe` does.
    import kospeech
    from kospeech.hardware import keep_freed_memory

    keep_freed_memory()
    return kospeech.load(name, f"decode.beam={beam}", device="cpu")


@cache
def their_model(folder: str):
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]
    from faster_whisper import WhisperModel

    return WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=THREADS)


def ours(name: str, paths: list[str], beam: int, is_long: bool) -> list[str]:
    return [one.text for one in our_recognizer(name, beam).recognize_many(paths, words=False)]


def theirs(folder: str, paths: list[str], beam: int, is_long: bool) -> list[str]:
    """Its guards are on: a doubtful or looping text is tried again at a higher temperature."""
    model, options = their_model(folder), {"language": "ko", "beam_size": beam, "without_timestamps": True}
    if is_long:
        from faster_whisper import BatchedInferencePipeline

        model, options = BatchedInferencePipeline(model), options | {"batch_size": 8}
    return ["".join(one.text for one in model.transcribe(path, **options)[0]).strip() for path in paths]


def write_export(name: str, folder: str) -> None:
    import kospeech
    from kospeech.export import EXPORT_FORMATS

    model = kospeech.load(name, "model.pad_to_30s=true", device="cpu").backend
    EXPORT_FORMATS["ctranslate2"](Path(folder), int8=True).write(model)


def timed(side, *arguments) -> tuple[list[str], float, float]:
    """The texts, their seconds, and the most megabytes that this process has held so far."""
    began, texts = time.perf_counter(), side(*arguments)
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return texts, time.perf_counter() - began, int(peak[0]) / 1024


def seconds_of(command: list[str]) -> float:
    """Until its first line of text."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        line, seconds = process.stdout.readline(), time.perf_counter() - began
    if process.returncode or not line.strip():
        sys.exit(f"This gave no text: {command}")
    return seconds


def compare(name: str, clips: dict, folder: Path, args: argparse.Namespace) -> dict[str, dict[str, float]]:
    from common import command

    from kospeech.scoring import score

    sounds, references = zip(*clips.values(), strict=True)
    paths = [str(folder / f"{number}.wav") for number in range(len(clips))]
    long, pause = str(folder / "long.wav"), np.zeros(int(PAUSE_SECONDS * RATE), np.float32)
    joined = np.concatenate([part for sound in sounds for part in (sound, pause)])
    for path, sound in (*zip(paths, sounds, strict=True), (long, joined)):
        soundfile.write(path, sound, RATE)
    one = paths[np.abs(np.array(list(map(len, sounds))) - CLIP_SECONDS * RATE).argmin()]
    export = str(args.exports / name.rpartition("/")[2])
    if not Path(export).exists():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_export, name, export).result()
    commands = {
        OURS: command("transcribe", "--checkpoint", name, one, "train.device=cpu"),
        THEIRS: [sys.executable, "-c", THEIR_PROGRAM, export, one, str(THREADS)],
    }
    seconds_of(commands[OURS])  # It converts the model.
    sides = {OURS: (ours, name), THEIRS: (theirs, export)}
    pools = {side: ProcessPoolExecutor(1, get_context("spawn")) for side in sides}
    found: dict[str, dict[str, list[float]]] = {side: {} for side in sides}

    def measure(key: str, some: list[str], wanted: list[str]) -> None:
        for side, pool in pools.items():
            texts, seconds, peak = pool.submit(timed, *sides[side], some, args.beam, key == "long").result()
            figures = {f"{key} s": seconds, f"{key} MB": peak}
            if wanted:
                by_number = ({str(n): text for n, text in enumerate(each)} for each in (wanted, texts))
                figures[f"{key} CER"] = score(*by_number).cer
            for figure, value in figures.items():
                found[side].setdefault(figure, []).append(value)

    measure("warm", [one], [])
    for _ in range(args.repeats):
        measure("clip", [one], [])
        for side in sides:
            found[side].setdefault("start s", []).append(seconds_of(commands[side]))
    for _ in range(args.rounds):
        measure("folder", paths, list(references))
        measure("long", [long], [" ".join(references)])
    for pool in pools.values():
        pool.shutdown()
    sizes = {"clips": len(clips), "audio s": sum(map(len, sounds)) / RATE}
    return {side: {key: statistics.median(one) for key, one in found[side].items()} | sizes for side in sides}


def print_results(results: dict) -> None:
    from kospeech.console import format_table

    keys = "clip s", "start s", "folder s", "long s", "folder CER", "long CER", "folder MB", "long MB"
    rows = []
    for name, sides in results.items():
        rows += [(f"{name} in {side}", *(f"{sides[side][key]:,.2f}" for key in keys)) for side in sides]
        rows.append(("  theirs / ours", *(f"{sides[THEIRS][key] / sides[OURS][key]:.2f}" for key in keys)))
    print(format_table(("", *keys), rows))


def plot(results: dict, path: Path) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure((7.5, 4.6), dpi=120, layout="constrained")).subplots()
    for side, colour in ((OURS, "#1565c0"), (THEIRS, "#ef6c00")):
        points = [
            (one[side]["audio s"] / one[side]["folder s"], one[side]["folder CER"])
            for one in results.values()
        ]
        axes.plot(*zip(*points, strict=True), "o-", color=colour, label=side)
        for name, point in zip(results, points, strict=True):
            label = name.rpartition("-")[2] + "*" * (results[name][side]["clips"] < 100)
            axes.annotate(label, point, (-6, 7), textcoords="offset points", color=colour, ha="right")
    axes.set(xscale="log", xlabel="Seconds of audio transcribed in a second", ylabel="CER (%)")
    axes.set(ylim=(0, axes.get_ylim()[1] * 1.06), xlim=(axes.get_xlim()[0] / 2, None))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path)


def profile(name: str, clips: dict, folder: Path) -> None:
    """Where our time goes, and how fast the CPU multiplies large int8 matrices."""
    import onnxruntime

    from kospeech.inference.backends.onnx import open_session
    from kospeech.whisper.int8.builder import Graph

    graph, rows = Graph(folder / "ceiling.onnx"), np.ones((2048, 2048), np.float32)
    graph.save([graph.int8_linear(graph.input("rows"), rows)])
    run = open_session(folder / "ceiling.onnx", "").run
    best = min(timed(run, None, {"rows": rows})[1] for _ in range(10))
    print(f"The ceiling is {2 * len(rows) ** 3 / best / 1e9:.0f} billion int8 operations a second.")
    sessions, opening = {}, onnxruntime.InferenceSession

    def profiled(path, options, providers):
        options.enable_profiling, options.profile_file_prefix = True, str(folder / path.stem)
        return sessions.setdefault(path.stem, opening(path, options, providers))

    onnxruntime.InferenceSession = profiled
    backend = our_recognizer(name, 1).backend
    onnxruntime.InferenceSession = opening
    seconds, shares = timed(backend.decode_untimed, [sound for sound, _ in clips.values()])[1], Counter()
    for part, session in sessions.items():
        for event in json.loads(Path(session.end_profiling()).read_bytes()):
            if event.get("cat") == "Node":
                kind = event["args"]["op_name"]
                is_attention = kind in ("MultiHeadAttention", "FusedMatMul", "MatMul", "Softmax")
                job = "int8 products" if "Integer" in kind else "attention" if is_attention else "the rest"
                shares[f"{part}: {job}"] += event["dur"] / 1e6 / seconds
    shares["features, the search and copying"] = 1 - shares.total()
    print(f"{name}, {seconds:.1f} s:", *(f"\n  {share:4.0%} {job}" for job, share in shares.most_common()))


def main() -> None:
    from common import labelled_clips, print_hardware

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth clip")
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1, help="of the folder and the long recording")
    parser.add_argument("--repeats", type=int, default=5, help="of the single clip and of starting up")
    parser.add_argument(
        "--exports", type=Path, default=Path("runs/exports"), help="keeps them and the results"
    )
    parser.add_argument("--plot", type=Path, help="of all the results that have been kept")
    parser.add_argument("--profile", action="store_true", help="only show where our time goes")
    args = parser.parse_args()
    print_hardware()
    clips, kept = labelled_clips(args.corpus, args.every), args.exports / "results.json"
    results = json.loads(kept.read_bytes()) if kept.exists() else {}
    for name in args.models:
        with tempfile.TemporaryDirectory() as folder:
            if args.profile:
                profile(name, clips, Path(folder))
                continue
            results[name] = compare(name, clips, Path(folder), args)
        kept.write_text(json.dumps(results, indent=1))
    if not args.profile:
        print_results(results)
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
