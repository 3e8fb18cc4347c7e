"""How often an export gives its checkpoint's text, with the same search, and what int8 costs and gains."""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import RATE, print_hardware, read_split

import kospeech
from kospeech.cli import main as run
from kospeech.cli.arguments import print_table
from kospeech.scoring import score
from kospeech.text.hangul import from_jamo


def by_kospeech(model: Path | str, *overrides: str) -> Callable[[list[np.ndarray]], list[str]]:
    backend = kospeech.load(model, *overrides).backend
    return lambda clips: [one.text for one in backend.decode_untimed(clips)]


def by_sherpa(folder: Path, clips: list[np.ndarray]) -> list[str]:
    import sherpa_onnx

    files = str(folder / "model.onnx"), str(folder / "tokens.txt")
    sherpa, texts = sherpa_onnx.OfflineRecognizer.from_omnilingual_asr_ctc(*files), []
    for clip in clips:
        (stream := sherpa.create_stream()).accept_waveform(16000, clip)
        sherpa.decode_stream(stream)
        texts.append(" ".join(from_jamo(stream.result.text).split()))
    return texts


def by_sherpa_live(folder: Path, clips: list[np.ndarray]) -> list[str]:
    """It takes only whole chunks, so each clip is followed by silence."""
    import sherpa_onnx

    files = str(folder / "tokens.txt"), str(folder / "model.onnx")
    sherpa, texts = sherpa_onnx.OnlineRecognizer.from_nemo_ctc(*files, num_threads=1), []
    silence = int(16000 * kospeech.load(folder).backend.settings.chunk_seconds)
    for clip in clips:
        (stream := sherpa.create_stream()).accept_waveform(16000, np.pad(clip, (0, silence)))
        stream.input_finished()
        while sherpa.is_ready(stream):
            sherpa.decode_stream(stream)
        texts.append(" ".join(from_jamo(sherpa.get_result(stream)).split()))
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a prepared folder")
    parser.add_argument("checkpoint")
    parser.add_argument("format", choices=("onnx", "ctranslate2"))
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--split", default="test")
    parser.add_argument("--beside", metavar="MODEL", help="another model, with its own settings")
    parser.add_argument("--no-sherpa", action="store_true")
    args = parser.parse_intermixed_args()
    print_hardware()
    split = read_split(args.store, args.split)
    clips, references = [one.samples for one in split], {str(n): one.raw_text for n, one in enumerate(split)}

    def measure(name: str, decode: Callable[[list[np.ndarray]], list[str]]) -> None:
        decode(clips[:2])
        began = time.perf_counter()
        texts[name] = decode(clips)
        speed = sum(map(len, clips)) / RATE / (time.perf_counter() - began)
        cer = score(references, dict(zip(references, texts[name], strict=True))).cer
        same = np.mean(np.array(texts[name]) == texts["checkpoint"])
        table.append((name, f"{cer:.2f}", f"{same:.1%}", f"{speed:.0f}"))

    texts, table = {}, []
    measure("checkpoint", by_kospeech(args.checkpoint, *args.overrides))
    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in {"fp32": [], "int8": ["--int8"]}.items():
            out = Path(scratch, name)
            options = f"--checkpoint={args.checkpoint}", f"--format={args.format}", f"--out={out}"
            run(["export", *options, *flags, *args.overrides])
            measure(name, by_kospeech(out))
            if args.format == "onnx" and not args.no_sherpa:
                is_live = "stream" in kospeech.load(out).backend.can
                measure(
                    f"{name}, greedy in sherpa-onnx", partial(by_sherpa_live if is_live else by_sherpa, out)
                )
    if args.beside:
        measure(args.beside, by_kospeech(args.beside))
    print_table(("Model", "CER", "Same text", "Seconds of audio a second"), table)


if __name__ == "__main__":
    main()
