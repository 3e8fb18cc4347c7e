"""How often an export gives its checkpoint's text, with the same search, and what int8 costs."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from common import print_hardware, read_split

import kospeech
from kospeech.cli import main as run
from kospeech.cli.arguments import print_table
from kospeech.scoring import score
from kospeech.text.hangul import from_jamo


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
    args = parser.parse_intermixed_args()
    print_hardware()
    split = read_split(args.store, args.split)
    clips, references = [one.samples for one in split], {str(n): one.raw_text for n, one in enumerate(split)}

    def by_kospeech(model: Path) -> list[str]:
        return [one.text for one in kospeech.load(model, *args.overrides).backend.decode_untimed(clips)]

    texts = {"checkpoint": (wanted := by_kospeech(args.checkpoint))}
    with tempfile.TemporaryDirectory() as scratch:
        for name, flags in {"fp32": [], "int8": ["--int8"]}.items():
            out = Path(scratch, name)
            options = f"--checkpoint={args.checkpoint}", f"--format={args.format}", f"--out={out}"
            run(["export", *options, *flags, *args.overrides])
            texts[name] = by_kospeech(out)
            if args.format == "onnx":
                is_live = "stream" in kospeech.load(out).backend.can
                texts[f"{name}, greedy in sherpa-onnx"] = (by_sherpa_live if is_live else by_sherpa)(
                    out, clips
                )
    table = [
        (
            name,
            f"{score(references, dict(zip(references, found, strict=True))).cer:.2f}",
            f"{np.mean(np.array(found) == wanted):.1%}",
        )
        for name, found in texts.items()
    ]
    print_table(("Model", "CER", "Same text"), table)


if __name__ == "__main__":
    main()
