"""The graphs of Whisper's encoder and of its decoder. They compute what `layers.py` does."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto
from torch import Tensor

from kospeech.whisper.int8.builder import Graph
from kospeech.whisper.pad import Pad
from kospeech.whisper.pretrained import Shape

END = np.iinfo(np.int64).max


class _WhisperGraph(Graph):
    def __init__(self, path: Path, weights: dict[str, Tensor]) -> None:
        """`weights` are named as `transformers` names them."""
        super().__init__(path)
        self._weights = {name.removeprefix("model."): one.numpy() for name, one in weights.items()}

    def weight(self, layer: str) -> np.ndarray:
        return self._weights[f"{layer}.weight"]

    def bias(self, layer: str) -> np.ndarray:
        """The keys have none."""
        return self._weights.get(f"{layer}.bias", np.zeros(len(self.weight(layer)), np.float32))

    def linear(self, rows: str, *layers: str) -> str:
        """The outputs of several layers come side by side, from one product."""
        weights, biases = map(self.weight, layers), map(self.bias, layers)
        return self("Add", self.int8_linear(rows, np.concatenate([*weights])), np.concatenate([*biases]))

    def norm(self, rows: str, layer: str) -> str:
        return self("LayerNormalization", rows, self.weight(layer), self.bias(layer))

    def self_attention_inputs(self, rows: str, layer: str, heads: int) -> list[str]:
        """The queries, the keys and the values, each [batch, time, heads, head size]."""
        normed = self.norm(rows, f"{layer}.self_attn_layer_norm")
        together = self.linear(normed, *(f"{layer}.self_attn.{kind}_proj" for kind in "qkv"))
        return self.outputs(
            3, "Split", self("Reshape", together, [0, 0, 3 * heads, -1]), axis=2, num_outputs=3
        )

    def feed_forward(self, rows: str, layer: str) -> str:
        inner = self.int8_linear(self.norm(rows, f"{layer}.final_layer_norm"), self.weight(f"{layer}.fc1"))
        inner = self("com.microsoft.BiasGelu", inner, self.bias(f"{layer}.fc1"))
        return self("Add", rows, self.linear(inner, f"{layer}.fc2"))

    def swap(self, values: str) -> str:
        """Time and heads."""
        return self("Transpose", values, perm=[0, 2, 1, 3])

    def joined(self, values: str) -> str:
        """[batch, time, heads, head size] → [batch, time, size]"""
        return self("Reshape", values, [0, 0, -1])


def write_encoder(
    path: Path, weights: dict[str, Tensor], shape: Shape, pad: Pad, advance: Callable[[float], None]
) -> None:
    """For one clip: its features, the places of its steps, and each layer's bias [1, clusters, heads, 1]."""
    graph, heads = _WhisperGraph(path, weights), shape.encoder_attention_heads
    rows, places = graph.input("features"), graph.input("places", TensorProto.INT64)
    for layer, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        rows = graph(
            "Gelu", graph("Conv", rows, graph.weight(layer), graph.bias(layer), pads=[1, 1], strides=[stride])
        )
    positions = graph("Gather", graph.weight("encoder.embed_positions"), places)
    rows = graph("Add", graph("Transpose", rows, perm=[0, 2, 1]), positions)
    root = np.float32(shape.d_model / heads) ** np.float32(0.5)
    for number, (pad_keys, pad_values) in enumerate(zip(pad.keys, pad.values, strict=True)):
        layer = f"encoder.layers.{number}"
        query, keys, values = graph.self_attention_inputs(rows, layer, heads)
        # Fused attention takes no bias, so that is one more dimension of the keys, and a constant query.
        one_more = [0] * 7 + [1]
        query, keys = graph("Pad", query, one_more, root), graph("Pad", keys, one_more)
        stored = graph("Concat", pad_keys.transpose(0, 1)[None], graph.input(f"bias{number}"), axis=3)
        keys = graph("Concat", keys, stored, axis=1)
        values = graph("Concat", values, pad_values.transpose(0, 1)[None], axis=1)
        parts = map(graph.joined, (query, keys, values))
        heard = graph("com.microsoft.MultiHeadAttention", *parts, num_heads=heads, scale=float(1 / root))
        rows = graph.feed_forward(
            graph("Add", rows, graph.linear(heard, f"{layer}.self_attn.out_proj")), layer
        )
        advance(1)
    graph.save([graph.norm(rows, "encoder.layer_norm")])


def write_memory(path: Path, weights: dict[str, Tensor], shape: Shape) -> None:
    """From one clip's encoded steps, the keys and the values for every layer of the decoder, side by side."""
    graph, layers = _WhisperGraph(path, weights), range(shape.decoder_layers)
    projections = (f"decoder.layers.{n}.encoder_attn.{kind}_proj" for n in layers for kind in "kv")
    graph.save([graph.linear(graph.input("steps"), *projections)])


def write_decoder(
    path: Path, weights: dict[str, Tensor], shape: Shape, pad: Pad, advance: Callable[[float], None]
) -> None:
    """For tokens [hypotheses, steps], their places, a causal bias, and the first step that gets logits.

    Each layer also takes its past keys and values, and its `Memory` of the clips' own steps. After the
    logits, it gives its next past and its queries of that memory.
    """
    graph, heads, size = _WhisperGraph(path, weights), shape.decoder_attention_heads, shape.d_model
    tokens, places, first = (graph.input(name, TensorProto.INT64) for name in ("tokens", "places", "first"))
    causal, scale, outputs = graph.input("causal"), np.float32((heads / size) ** 0.5), list[str]()
    rows = graph("Gather", graph.weight("decoder.embed_tokens"), tokens)
    rows = graph("Add", rows, graph("Gather", graph.weight("decoder.embed_positions"), places))

    def scores(query: str, keys: str | Tensor) -> str:
        """The query is scaled first, because the fast kernel for a single one takes no factor."""
        return graph("com.microsoft.FusedMatMul", graph("Mul", query, scale), keys, transB=1)

    for number, (pad_keys, pad_values) in enumerate(zip(pad.keys, pad.values, strict=True)):
        layer = f"decoder.layers.{number}"
        query, keys, values = map(graph.swap, graph.self_attention_inputs(rows, layer, heads))
        keys = graph("Concat", graph.input(f"past_keys{number}"), keys, axis=2)
        values = graph("Concat", graph.input(f"past_values{number}"), values, axis=2)
        recalled = graph("MatMul", graph("Softmax", graph("Add", scores(query, keys), causal)), values)
        rows = graph(
            "Add", rows, graph.linear(graph.joined(graph.swap(recalled)), f"{layer}.self_attn.out_proj")
        )

        # A clip's hypotheses pose as extra steps, so its memory is never copied. All clips share the pad.
        own_keys, own_values, bias = (graph.input(f"{part}{number}") for part in ("keys", "values", "bias"))
        query = graph.linear(
            graph.norm(rows, f"{layer}.encoder_attn_layer_norm"), f"{layer}.encoder_attn.q_proj"
        )
        by_clip = graph("Concat", graph("Shape", own_keys, end=1), [-1, heads, size // heads], axis=0)
        query = graph.swap(graph("Reshape", query, by_clip))
        both = graph("Concat", scores(query, own_keys), scores(query, pad_keys), axis=3)
        sizes = graph("Concat", graph("Shape", own_keys, start=2, end=3), [pad_keys.size(1)], axis=0)
        of_own, of_pad = graph.outputs(2, "Split", graph("Softmax", graph("Add", both, bias)), sizes, axis=3)
        heard = graph("Add", graph("MatMul", of_own, own_values), graph("MatMul", of_pad, pad_values))
        heard = graph("Reshape", graph.swap(heard), graph("Shape", rows))
        rows = graph.feed_forward(
            graph("Add", rows, graph.linear(heard, f"{layer}.encoder_attn.out_proj")), layer
        )
        outputs += keys, values, query
        advance(1)
    wanted = graph.norm(graph("Slice", rows, first, [END], [1]), "decoder.layer_norm")
    graph.save([graph.int8_linear(wanted, graph.weight("proj_out")), *outputs])
