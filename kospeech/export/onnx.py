"""A model's CTC head as an ONNX graph, for onnxruntime and sherpa-onnx."""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from kospeech.audio.io.reading import SAMPLE_RATE
from kospeech.console import say
from kospeech.errors import KospeechError
from kospeech.export.contents import card_for_others
from kospeech.export.ctc_graph import CtcGraph
from kospeech.export.folder import RuntimeExport
from kospeech.export.format import EXPORT_FORMATS
from kospeech.export.live_graph import INPUTS, OUTPUTS, LiveGraph
from kospeech.export.onnx_rnn import replace_rnns
from kospeech.extras import require_extra
from kospeech.files.outputs import OutputGuard
from kospeech.formats.versions import Record
from kospeech.inference import SpeechModel
from kospeech.inference.backends.onnx import GRAPH, OnnxGraph
from kospeech.inference.card import FAMILIAR_STRETCH, STEP_SECONDS
from kospeech.models.heads.head import CTC
from kospeech.text.units import Tokenizer

TOKENS = "tokens.txt"
OPSET = 18
MAX_BYTES = 2 * 10**9
"""Of one ONNX file."""


@EXPORT_FORMATS.register("onnx")
class OnnxExport(RuntimeExport):
    runtime, files, takes = "onnx", (GRAPH, TOKENS), frozenset({"int8"})

    def claim(self, guard: OutputGuard) -> None:
        require_extra("onnx", "onnx", "onnxscript")
        super().claim(guard)

    def card(self, model: SpeechModel) -> Record:
        if not isinstance(model, SpeechModel) or CTC not in model.heads:
            raise KospeechError("Only a trained CTC head has an ONNX format. Try --format ctranslate2.")
        card, decode = model.card, dict[str, Any](ctc_weight=None, head_weights={}, precision="auto")
        if card.decode.search != "ctc_greedy" and set(card.decode.weigh(model.heads)) != {CTC}:
            say("The graph holds the CTC head alone, so the export searches without the other heads.")
        if card.streams:
            decode["chunk_seconds"] = seconds = round(card.chunk_steps * STEP_SECONDS, 2)
            say(f"The graph listens live, in chunks of {seconds:g} s. decode.chunk_seconds chooses that.")
        stored = card_for_others(
            card.changed(
                model=OnnxGraph.Settings(name="onnx", live=card.streams),
                decode=card.decode.model_copy(update=decode),
                trained_heads=[CTC],
                longest_seconds=card.max_seconds / FAMILIAR_STRETCH,
            )
        )
        if not card.streams:  # Then the graph makes its own.
            del stored["settings"]["features"]
        return stored

    def write_files(self, model: SpeechModel, folder: Path) -> None:
        network = copy.deepcopy(model.network).cpu()
        replace_rnns(network)
        with _quietly():
            trace = _trace_chunk if model.card.streams else _trace_clip
            traced = trace(SpeechModel(model.card.with_bare_search(precision="fp32"), network))
            if self.int8:
                _quantize(traced, folder / GRAPH)
            else:
                (folder / GRAPH).write_bytes(traced.SerializeToString())
        (folder / TOKENS).write_bytes("".join(_token_lines(model.tokenizer)).encode())


def _trace_clip(model: SpeechModel) -> Any:
    graph = CtcGraph(model).eval()
    # With one window in the example, torch would take that number for fixed.
    example = torch.zeros(1, (graph.window_samples or 0) + SAMPLE_RATE)
    traced = _trace(graph, (example,), {1: "time"}, ["samples"], ["log_probs"])
    traced.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "steps"
    return traced


def _trace_chunk(model: SpeechModel) -> Any:
    graph = LiveGraph(model).eval()
    traced = _trace(graph, graph.example(2), {0: "streams"}, INPUTS, OUTPUTS)
    for key, value in graph.metadata().items():
        traced.metadata_props.add(key=key, value=str(value))
    return traced


def _trace(
    graph: nn.Module,
    example: tuple[Tensor, ...],
    free: dict[int, str],
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> Any:
    """`free` names the axes of every input that may have any size."""
    import onnxscript.optimizer

    # The exporter's own optimiser takes the floor of the features, which is 1e-8, for a zero, and drops it.
    options: dict[str, Any] = {"input_names": inputs, "output_names": outputs, "optimize": False}
    try:
        with torch.no_grad():
            program = torch.onnx.export(
                graph,
                example,
                dynamic_shapes=(free,) * len(example),
                opset_version=OPSET,
                verbose=False,
                **options,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise KospeechError(f"torch cannot trace this model for ONNX: {cause}") from None
    assert program is not None
    onnxscript.optimizer.inline(program.model)
    onnxscript.optimizer.fold_constants(program.model, onnx_shape_inference=True)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    if (
        sum(one.const_value.nbytes for one in program.model.graph.initializers.values() if one.const_value)
        > MAX_BYTES
    ):
        raise KospeechError(
            "This model is over the 2 GB that an ONNX file can hold. Keep fewer of its layers."
        )
    traced = program.model_proto
    del traced.graph.value_info[:]
    for part in (traced.graph, *traced.graph.node):  # They hold the paths of this machine's source files.
        del part.metadata_props[:]
    return traced


def _quantize(traced: Any, path: Path) -> None:
    """Only the weights of matrix products, which are most of the size and of the work."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.quantization.onnx_model import ONNXModel

    ONNXModel(traced).replace_gemm_with_matmul()
    # What enters a narrowing layer has rare, huge values, so it gets a scale for each block and not just one.
    narrowing = {
        one.name for one in traced.graph.initializer if len(one.dims) == 2 and one.dims[0] > one.dims[1]
    }
    by_block = [node.name for node in traced.graph.node if narrowing.intersection(node.input)]
    # Without the eighth bit, a CPU that lacks VNNI cannot overflow its 16-bit sums.
    quantize_dynamic(
        traced, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True, nodes_to_exclude=by_block
    )
    rest = MatMulNBitsQuantizer(onnx.load(path), bits=8, block_size=128, is_symmetric=True, accuracy_level=4)
    rest.process()
    path.write_bytes(rest.model.model.SerializeToString())


def _token_lines(tokenizer: Tokenizer) -> Iterator[str]:
    """As sherpa-onnx reads them: a symbol that is unique and has no space in it, and its id."""
    for index, token in enumerate([*tokenizer.tokens, "<blk>"]):
        yield f"{token.replace(' ', '▁') or f'<unused{index}>'} {index}\n"


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantiser have many notices that a user can do nothing about."""
    root = logging.root  # The quantiser sets it up for itself as it is imported.
    before, level, handlers = root.manager.disable, root.level, list(root.handlers)
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        root.handlers = handlers
        root.setLevel(level)
        logging.disable(before)
