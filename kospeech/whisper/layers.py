"""Masked passes over the modules of `transformers`' Whisper, whose own encoder demands 30 seconds."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import gelu, linear

from kospeech.hardware import to_device
from kospeech.models.attention import (
    Memory,
    attend,
    attend_causally,
    join_heads,
    split_heads,
)
from kospeech.models.heads.decoder import DecoderState
from kospeech.models.layers import Dropout, Recomputing, halved, zero_padding
from kospeech.tensors import Padded
from kospeech.whisper.decoder import BLANKS, WhisperHead, places_read
from kospeech.whisper.packing import Packing
from kospeech.whisper.pad import Pad, followed_by


class WhisperEncoder(Recomputing):
    pad: Pad | None = None
    """If it is set, a clip is followed by this."""

    def __init__(self, network: Any, dropout: float) -> None:
        super().__init__()
        self.network: Any = network
        self.dropout = Dropout(dropout)
        network.embed_positions.requires_grad_(False)  # They are sinusoids.

    def forward(self, features: Padded) -> Padded:
        embedded = self.embed(*self.pad.own_part(features)) if self.pad else self.embed(features)
        encoded = self.run_layers(
            embedded, self.network.layers, self.pad and self.pad.after(embedded.lengths)
        )
        return encoded.with_values(self.network.layer_norm(encoded.values))

    def embed(self, features: Padded, places: Tensor | None = None) -> Padded:
        """The input of the first layer, with one step for every two frames."""
        network = self.network
        values = zero_padding(gelu(network.conv1(features.values.mT)).mT, features.valid)
        values = gelu(network.conv2(values.mT)).mT.contiguous()
        chosen = slice(values.size(1)) if places is None else to_device(places, values.device)
        return Padded(values + network.embed_positions.weight[chosen], halved(features.lengths))

    def run_layers(self, encoded: Padded, layers: Iterable[Any], pads: list[Memory] | None = None) -> Padded:
        """With `pads`, each layer attends to its own after the clips."""
        packing = Packing(encoded)
        steps = packing.pack(encoded.values)
        visible = encoded.valid[:, None, None, :] if packing.has_padding or pads else None
        for layer, pad in zip(layers, pads or repeat(None), strict=False):
            steps = self.run(self._run_layer, layer, steps, packing, visible, pad)
        return encoded.with_values(packing.unpack(steps))

    def _run_layer(
        self, layer: Any, steps: Tensor, packing: Packing, visible: Any, pad: Memory | None
    ) -> Tensor:
        attention, normed = layer.self_attn, layer.self_attn_layer_norm(steps)
        query, keys, values = (
            split_heads(packing.unpack(project(normed)), attention.num_heads)
            for project in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        memory = Memory(keys, values, visible)
        heard = packing.pack(join_heads(attend(query, *(followed_by(memory, pad) if pad else memory))))
        steps = steps + self.dropout(attention.out_proj(heard))
        return steps + self.dropout(_feed_forward(layer, steps))


class WhisperDecoder(WhisperHead):
    narrows = True
    pad: Pad | None = None

    def __init__(self, network: Any, dropout: float) -> None:
        super().__init__()
        self.network: Any = network
        self.dropout = Dropout(dropout)
        is_tied, table = network.config.tie_word_embeddings, network.embed_tokens.weight
        self.output = None if is_tied else Parameter(table.detach().clone(), table.requires_grad)

    def start(self, encoded: Padded) -> DecoderState:
        pairs = (keys_and_values(layer.encoder_attn, encoded.values) for layer in self.network.layers)
        memories = [Memory(keys, values, encoded.valid[:, None, None, :]) for keys, values in pairs]
        if self.pad:
            memories = list(map(followed_by, memories, self.pad.after(encoded.lengths)))
        return DecoderState([Memory(*(part.contiguous() for part in memory)) for memory in memories])

    def read(
        self, state: DecoderState, tokens: Tensor, first: int
    ) -> tuple[Tensor, DecoderState, list[Tensor]]:
        network, carried, queries = self.network, dict(state.carried), []
        positions = network.embed_positions.weight
        places, visible = places_read(state, tokens)
        values, table = _LookUp.apply(network.embed_tokens.weight, tokens)
        values = values + positions[places.clamp(max=len(positions) - 1)]
        for number, (layer, memory) in enumerate(zip(network.layers, state.memories, strict=True)):
            name, attention, normed = f"past{number}", layer.self_attn, layer.self_attn_layer_norm(values)
            new = torch.stack(keys_and_values(attention, normed), 1)
            recalled, carried[name] = attend_causally(
                queries_of(attention, normed), new, carried.get(name), visible if BLANKS in carried else None
            )
            values = values + self.dropout(attention.out_proj(join_heads(recalled)))

            # An utterance's hypotheses pose as extra steps, so its memory is never copied for them.
            normed = layer.encoder_attn_layer_norm(values).view(len(memory.keys), -1, values.size(-1))
            queries.append(query := queries_of(layer.encoder_attn, normed))
            heard = layer.encoder_attn.out_proj(join_heads(attend(query, *memory))).view_as(values)
            values = values + self.dropout(heard)
            values = values + self.dropout(_feed_forward(layer, values))
        logits = linear(network.layer_norm(values[:, first:]), table if self.output is None else self.output)
        return logits, DecoderState(state.memories, state.position + tokens.size(1), carried), queries


class _LookUp(torch.autograd.Function):
    """The rows of `tokens`, and the table again, for the logits.

    The rows' gradient is then added into the one that the logits leave, with no second table to fill and sum.
    """

    @staticmethod
    def forward(context: Any, table: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        context.save_for_backward(tokens)
        return table[tokens], table.view_as(table)

    @staticmethod
    def backward(context: Any, of_rows: Tensor, of_table: Tensor) -> tuple[Tensor, None]:
        (tokens,) = context.saved_tensors
        return of_table.index_add_(0, tokens.flatten(), of_rows.flatten(0, 1)), None


def queries_of(attention: Any, values: Tensor) -> Tensor:
    return split_heads(attention.q_proj(values), attention.num_heads)


def keys_and_values(attention: Any, values: Tensor) -> tuple[Tensor, Tensor]:
    heads = attention.num_heads
    return split_heads(attention.k_proj(values), heads), split_heads(attention.v_proj(values), heads)


def _feed_forward(layer: Any, values: Tensor) -> Tensor:
    return layer.fc2(gelu(layer.fc1(layer.final_layer_norm(values))))
