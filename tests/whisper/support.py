import numpy as np

from kospeech.audio.io.locator import AudioLocator
from kospeech.audio.io.reading import AudioSettings, read_audio
from kospeech.tensors import Batch, pad
from tests.support import ROOT

CLIPS = sorted((ROOT / "data/sample/test").rglob("*.opus"))[:3]
EXACT = "model.pad_to_30s=true"
QUICK = "decode.max_tokens_per_second=3"


def samples_of(path):
    return read_audio(AudioLocator(str(path)), AudioSettings())


def batch_of(trained, clips):
    source = pad([trained.task.front_end.extract(clip) for clip in clips], 0, np.float16)
    targets = pad(
        [np.array(trained.task.tokenizer.encode("안녕" * (n + 1))) for n in range(len(clips))], 0, np.int64
    )
    return Batch([str(n) for n in range(len(clips))], *source, *targets)
