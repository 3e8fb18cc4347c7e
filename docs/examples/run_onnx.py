"""Transcribe a 16 kHz mono clip with an ONNX export and no torch: python run_onnx.py EXPORT CLIP"""

import re
import sys
import unicodedata
from itertools import groupby
from pathlib import Path

import onnxruntime
import soundfile

folder, clip = map(Path, sys.argv[1:])
tokens = [line.rpartition(" ")[0] for line in (folder / "tokens.txt").read_text("utf-8").splitlines()]
samples, _ = soundfile.read(clip, dtype="float32")

session = onnxruntime.InferenceSession(folder / "model.onnx")
(log_probs,) = session.run(None, {"samples": samples[None]})
best = [tokens[index] for index, _ in groupby(log_probs[0].argmax(-1))]
text = "".join(token for token in best if token != "<blk>").replace("▁", " ")
syllables = unicodedata.normalize("NFC", text)
print(*re.sub("[\u1100-\u11ff]", "", syllables).split())  # Drop any jamo that formed no syllable.
