"""The back end that runs an ONNX export in onnxruntime, under our own searches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.errors import KospeechError
from kospeech.inference.backends.runtimes import RUNTIMES, ExportedNetwork
from kospeech.inference.backends.torch import TorchBackend
from kospeech.inference.speech_model import Recognized, SpeechModel
from kospeech.models import CtcHead
from kospeech.models.heads.head import CTC
from kospeech.tensors import Padded, pad

GRAPH = "model.onnx"


class _ScoresAsTheyAre(nn.Identity, CtcHead):
    pass


@RUNTIMES.register("onnx")
class OnnxNetwork(ExportedNetwork):
    """Its steps are already the scores of the CTC head, which so has nothing left to do."""

    own_heads = (CTC,)

    def __init__(self, folder: Path, device: str) -> None:
        import onnxruntime

        super().__init__()
        if device not in ("auto", "cpu"):
            raise KospeechError(f"kospeech runs an ONNX export on the CPU. For {device}, use the checkpoint.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry(
            "session.force_spinning_stop", "1"
        )  # The search needs the cores next.
        try:
            self.session = onnxruntime.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no common class.
            raise KospeechError(f"Cannot load {folder / GRAPH} ({error}). Export the model again.") from None
        self.ctc = _ScoresAsTheyAre()

    def backend(self, model: SpeechModel) -> "OnnxBackend":
        return (LiveOnnxBackend if model.settings.streams else OnnxBackend)(model, self)

    def scores(self, clip: np.ndarray) -> np.ndarray:
        """[samples] → [steps, ids + 1]"""
        samples = np.asarray(clip if len(clip) else [0], np.float32)
        return self.session.run(None, {"samples": samples[None]})[0][0]


class OnnxBackend(TorchBackend):
    def __init__(self, model: SpeechModel, network: OnnxNetwork) -> None:
        super().__init__(model)
        self.network, self.can = network, self.can - {"features"}
        if model.precision != "fp32":
            raise KospeechError("decode.precision has no effect with an ONNX export. Remove it.")

    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        scores = list(map(self.network.scores, clips))
        frames = torch.tensor([self.model.front_end.count_frames(len(clip)) for clip in clips])
        found = self.model.search_encoded(Padded(*pad(scores, 0, np.float32)), frames)
        return list(map(Recognized, found, map(torch.from_numpy, scores)))


class LiveOnnxBackend(OnnxBackend):
    """Its graph takes a chunk of frames and the caches, so it decodes even a whole clip as a stream."""

    def __init__(self, model: SpeechModel, network: OnnxNetwork) -> None:
        super().__init__(model, network)
        self._inputs = network.session.get_inputs()
        self._frames = self._inputs[0].shape[2]
        if not model.decode.chunk_seconds or model.settings.chunk_frames != self._frames:
            raise KospeechError(
                f"This export listens in chunks of {self._frames / FRAMES_PER_SECOND:g} s. For another "
                "decode.chunk_seconds, export the checkpoint again, or use the checkpoint itself."
            )

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        features = np.pad(frames.T.astype(np.float32), ((0, 0), (0, self._frames - len(frames))))
        caches = caches or [
            np.zeros((1, *one.shape[1:]), np.int64 if "int64" in one.type else np.float32)
            for one in self._inputs[2:]
        ]
        values = zip(self._inputs, [features[None], np.array([len(frames)], np.int64), *caches], strict=True)
        scores, (steps,), *caches = self.network.session.run(None, {one.name: value for one, value in values})
        return torch.from_numpy(scores[0, :steps]), caches
