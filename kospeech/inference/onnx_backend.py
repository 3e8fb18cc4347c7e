"""The back end that runs an ONNX export in onnxruntime, under our own searches."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from kospeech.errors import KospeechError
from kospeech.inference.runtimes import RUNTIMES, ExportedNetwork
from kospeech.inference.speech_model import Recognized, SpeechModel
from kospeech.inference.torch_backend import TorchBackend
from kospeech.models.heads.head import CTC
from kospeech.tensors import Padded, pad

GRAPH = "model.onnx"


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
        self.ctc = nn.Identity()

    def backend(self, model: SpeechModel) -> "OnnxBackend":
        return OnnxBackend(model, self)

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
