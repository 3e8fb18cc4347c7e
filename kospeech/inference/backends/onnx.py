"""The back end that runs an ONNX export in onnxruntime, under our own searches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from kospeech.audio.features import FRAMES_PER_SECOND
from kospeech.config import Choice
from kospeech.errors import KospeechError
from kospeech.inference.backends.backend import RUNTIMES
from kospeech.inference.backends.searching import Recognized, SearchingBackend
from kospeech.inference.card import ModelCard
from kospeech.inference.hints import hints_of
from kospeech.inference.loading import SavedModel
from kospeech.models import MODELS, CtcHead, Model
from kospeech.models.heads.head import CTC
from kospeech.tensors import Padded, pad

GRAPH = "model.onnx"


@MODELS.register("onnx")
class OnnxGraph(Model):
    """The graph of an ONNX export, which gives the scores of a CTC head. Only `export` makes one."""

    class Settings(Choice):
        live: bool = False
        """Whether it takes a chunk of features and its caches. Otherwise it takes the samples of a clip."""

    def __new__(cls, *sizes: Any) -> Self:
        raise KospeechError("An ONNX graph cannot be trained. Choose another model.name.")

    @classmethod
    def streams(cls, settings: Settings) -> bool:
        return settings.live


def open_session(graph: Path, remedy: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # The search needs the cores next.
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors have no common class.
        raise KospeechError(f"Cannot load {graph} ({error}). {remedy}") from None


class _ScoresAsTheyAre(nn.Identity, CtcHead):
    pass


@RUNTIMES.register("onnx")
class OnnxBackend(SearchingBackend):
    def __init__(self, card: ModelCard, graph: Path) -> None:
        super().__init__(card, {CTC: _ScoresAsTheyAre()}, torch.device("cpu"))
        if self.precision != "fp32":
            raise KospeechError("decode.precision has no effect with an ONNX export. Remove it.")
        self.session = open_session(graph, "Export the model again.")
        self._inputs = self.session.get_inputs()
        if card.streams and self._inputs[0].shape[2] != (card.decode.chunk_seconds and card.chunk_frames):
            raise KospeechError(
                f"This export listens in chunks of {self._inputs[0].shape[2] / FRAMES_PER_SECOND:g} s. For "
                "another decode.chunk_seconds, export the checkpoint again, or use the checkpoint itself."
            )

    @classmethod
    def load(cls, card: ModelCard, saved: SavedModel) -> Self:
        if saved.device not in ("auto", "cpu"):
            raise KospeechError(
                f"An ONNX export runs on the CPU here. For {saved.device}, use the checkpoint."
            )
        return cls(card, saved.path / GRAPH)

    def scores(self, clip: np.ndarray) -> np.ndarray:
        """[samples] → [steps, ids + 1]"""
        samples = np.asarray(clip if len(clip) else [0], np.float32)
        return self.session.run(None, {"samples": samples[None]})[0][0]

    def recognize(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        frames = torch.tensor([self.front_end.count_frames(len(clip)) for clip in clips])
        return self.search(
            Padded(*pad(list(map(self.scores, clips)), 0, np.float32)), frames, list(map(hints_of, clips))
        )

    def encode_chunk(self, frames: np.ndarray, caches: Any) -> tuple[Tensor, Any]:
        features = np.pad(frames.T.astype(np.float32), ((0, 0), (0, self.card.chunk_frames - len(frames))))
        caches = caches or [
            np.zeros((1, *one.shape[1:]), np.int64 if "int64" in one.type else np.float32)
            for one in self._inputs[2:]
        ]
        values = zip(self._inputs, [features[None], np.array([len(frames)], np.int64), *caches], strict=True)
        scores, (steps,), *caches = self.session.run(None, {one.name: value for one, value in values})
        return torch.from_numpy(scores[0, :steps]), caches
