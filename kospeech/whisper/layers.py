"""Masked passes over the modules of `transformers`' Whisper, whose own encoder demands 30 seconds."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn.functional import gelu, linear

from kospeech.models.attention import (
    Memory,
    attend,
    attend_causally,
    attention_weights,
    join_heads,
    split_heads,
)
from kospeech.models.heads.decoder import Advance, Decoder, DecoderState
from kospeech.models.heads.head import TokenSpan
from kospeech.models.layers import Dropout, Recomputing, halved, zero_padding
from kospeech.models.packing import Packing
from kospeech.tensors import Padded
from kospeech.whisper.alignment import alignment_heads, token_edges


class WhisperEncoder(Recomputing):
    def __init__(self, network: Any, dropout: float) -> None:
        super().__init__()
        self.network: Any = network
        self.dropout = Dropout(dropout)
        network.embed_positions.requires_grad_(False)  # They are sinusoids.

    def forward(self, features: Padded) -> Padded:
        encoded = self.run_layers(self.embed(features), self.network.layers)
        return encoded.with_values(self.network.layer_norm(encoded.values))

    def embed(self, features: Padded) -> Padded:
        """The input of the first layer, with one step for every two frames."""
        network = self.network
        values = zero_padding(gelu(network.conv1(features.values.mT)).mT, features.valid)
        values = gelu(network.conv2(values.mT)).mT.contiguous()
        return Padded(values + network.embed_positions.weight[: values.size(1)], halved(features.lengths))

    def run_layers(self, encoded: Padded, layers: Iterable[Any]) -> Padded:
        packing = Packing(encoded)
        steps = packing.pack(encoded.values)
        visible = encoded.valid[:, None, None, :] if packing.has_padding else None
        for layer in layers:
            steps = self.run(self._run_layer, layer, steps, packing, visible)
        return encoded.with_values(packing.unpack(steps))

    def _run_layer(self, layer: Any, steps: Tensor, packing: Packing, visible: Tensor | None) -> Tensor:
        attention, normed = layer.self_attn, layer.self_attn_layer_norm(steps)
        query, keys, values = (
            split_heads(packing.unpack(project(normed)), attention.num_heads)
            for project in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        heard = packing.pack(join_heads(attend(query, keys, values, visible)))
        steps = steps + self.dropout(attention.out_proj(heard))
        return steps + self.dropout(_feed_forward(layer, steps))


class WhisperDecoder(Decoder):
    narrows = ends_early = True

    def __init__(self, network: Any, dropout: float) -> None:
        super().__init__()
        self.network: Any = network
        self.dropout = Dropout(dropout)
        is_tied, table = network.config.tie_word_embeddings, network.embed_tokens.weight
        self.output = None if is_tied else Parameter(table.detach().clone(), table.requires_grad)

    def start(self, encoded: Padded) -> DecoderState:
        pairs = (_keys_and_values(layer.encoder_attn, encoded.values) for layer in self.network.layers)
        valid = encoded.valid[:, None, None, :]
        return DecoderState([Memory(keys.contiguous(), values.contiguous(), valid) for keys, values in pairs])

    def prompted(self, targets: Tensor, tokenizer: Any) -> Tensor:
        """Where the targets hold times, the token that asks for none becomes the next id, which is 0 s."""
        inputs = super().prompted(targets, tokenizer)
        inputs[:, len(tokenizer.prompt) - 1] += (targets >= tokenizer.first_time).any(1)
        return inputs

    def after_prompt(self, tokens: Tensor, encoded: Padded, prompt: int, teacher_forcing: float) -> Tensor:
        if teacher_forcing < 1:
            return super().after_prompt(tokens, encoded, prompt, teacher_forcing)
        return self.advance(self.start(encoded), tokens, first=prompt - 1).logits

    def state_after(self, tokens: Tensor, encoded: Padded) -> DecoderState:
        return self.advance(self.start(encoded), tokens, first=tokens.size(1)).state

    def align_by_attention(
        self, steps: Tensor, ids: list[int], tokenizer: Any, heard: int
    ) -> list[TokenSpan]:
        if not 0 < len(ids) < heard:
            return []
        state, first = self.start(Padded(steps[None], torch.tensor([len(steps)]))), len(tokenizer.prompt) - 1
        tokens = torch.tensor([tokenizer.prompt + ids], device=steps.device)
        logits, _, queries = self._read(state, tokens, first)
        weights = [
            attention_weights(
                queries[layer][0, head, first:], state.memories[layer].keys[0, head, :heard], None
            )
            for layer, head in alignment_heads(tokenizer.generation, len(queries), queries[0].size(1))
        ]
        edges = token_edges(torch.stack(weights).float().cpu().numpy())
        chances = (
            logits[0, :-1].float().softmax(-1).gather(1, tokens[0, first + 1 :, None]).flatten().tolist()
        )
        return list(map(TokenSpan, ids, edges, edges[1:], chances))

    def advance(self, state: DecoderState, tokens: Tensor, weigh: bool = False, first: int = 0) -> Advance:
        """With 52,000 ids, logits are costly, so the steps before `first` get none."""
        logits, after, queries = self._read(state, tokens, first)
        if not weigh:
            return Advance(logits, after, None)
        upper = list(zip(queries, state.memories, strict=True))[len(queries) // 2 :]  # Their heads align.
        weights = [attention_weights(query, memory.keys, memory.valid).mean(1) for query, memory in upper]
        return Advance(logits, after, torch.stack(weights).mean(0).view(*tokens.shape, -1))

    def _read(
        self, state: DecoderState, tokens: Tensor, first: int
    ) -> tuple[Tensor, DecoderState, list[Tensor]]:
        """The logits, the next state, and the queries of each layer's cross-attention."""
        network, carried, queries = self.network, {}, []
        positions = network.embed_positions.weight
        places = torch.arange(state.position, state.position + tokens.size(1), device=tokens.device)
        values, table = _LookUp.apply(network.embed_tokens.weight, tokens)
        values = values + positions[places.clamp(max=len(positions) - 1)]
        for number, (layer, memory) in enumerate(zip(network.layers, state.memories, strict=True)):
            name, attention, normed = f"past{number}", layer.self_attn, layer.self_attn_layer_norm(values)
            new = torch.stack(_keys_and_values(attention, normed), 1)
            recalled, carried[name] = attend_causally(_query(attention, normed), new, state.carried.get(name))
            values = values + self.dropout(attention.out_proj(join_heads(recalled)))

            # An utterance's hypotheses pose as extra steps, so its memory is never copied for them.
            normed = layer.encoder_attn_layer_norm(values).view(len(memory.keys), -1, values.size(-1))
            queries.append(query := _query(layer.encoder_attn, normed))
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


def _query(attention: Any, values: Tensor) -> Tensor:
    return split_heads(attention.q_proj(values), attention.num_heads)


def _keys_and_values(attention: Any, values: Tensor) -> tuple[Tensor, Tensor]:
    heads = attention.num_heads
    return split_heads(attention.k_proj(values), heads), split_heads(attention.v_proj(values), heads)


def _feed_forward(layer: Any, values: Tensor) -> Tensor:
    return layer.fc2(gelu(layer.fc1(layer.final_layer_norm(values))))
