"""The int8 graphs as a `Model`, so that our own search, hot words and word times run over them."""

from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kospeech.inference.backends.onnx import open_session
from kospeech.models import Model
from kospeech.models.attention import Memory
from kospeech.models.heads.decoder import DecoderState
from kospeech.models.heads.head import DECODER
from kospeech.tensors import Padded
from kospeech.whisper.decoder import WhisperHead, places_read
from kospeech.whisper.pad import UNSEEN, Pad, biases
from kospeech.whisper.pretrained import Shape

ENCODER_GRAPH, MEMORY_GRAPH, DECODER_GRAPH = "encoder.onnx", "memory.onnx", "decoder.onnx"
STEPS_IN_A_SECOND = 50


class _Runner:
    def __init__(self, graph: Path) -> None:
        self._session = open_session(graph, f"Delete {graph.parent}.")
        self._names = [one.name for one in self._session.get_inputs()]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        feed = {name: one.contiguous().numpy() for name, one in zip(self._names, inputs, strict=True)}
        return list(map(torch.from_numpy, self._session.run(None, feed)))


class Int8Whisper(Model):
    own_heads = (DECODER,)

    def __init__(self, folder: Path, shape: Shape, encoder_pad: Pad, decoder_pad: Pad) -> None:
        super().__init__(shape, shape.num_mel_bins, 0)
        self._graph, self._pad = _Runner(folder / ENCODER_GRAPH), encoder_pad
        self.decoder = Int8Decoder(folder, shape, decoder_pad)
        self.bytes_in_a_second = STEPS_IN_A_SECOND * shape.decoder_layers * 2 * shape.d_model * 4

    def encode(self, source: Tensor, lengths: Tensor) -> Padded:
        """One clip's products are already large enough to be fast, so each is encoded with no padding."""
        encoded = []
        for row, frames in enumerate(lengths.tolist()):
            features, places = self._pad.own_part(Padded(source[row, None, :frames], lengths[row, None]))
            pad_biases = (one.valid.permute(0, 3, 1, 2) for one in self._pad.after(features.lengths // 2))
            encoded.append(self._graph(features.values.mT, places, *pad_biases)[0][0])
        return Padded(pad_sequence(encoded, batch_first=True), torch.tensor(list(map(len, encoded))))


class Int8Decoder(WhisperHead):
    narrows = True

    def __init__(self, folder: Path, shape: Shape, pad: Pad) -> None:
        super().__init__()
        self._remember, self._graph = _Runner(folder / MEMORY_GRAPH), _Runner(folder / DECODER_GRAPH)
        self._pad, self._places = pad, shape.max_target_positions

    def start(self, encoded: Padded) -> DecoderState:
        (clips, steps, _), (layers, heads, _, size) = encoded.values.shape, self._pad.keys.shape
        memory = torch.empty(layers, 2, clips, heads, steps, size)
        by_clip = memory.permute(2, 4, 0, 1, 3, 5)
        for clip, values, own in zip(by_clip, encoded.values, encoded.lengths.tolist(), strict=True):
            clip[:own], clip[own:] = self._remember(values[:own])[0].view(own, layers, 2, heads, size), 0
        valid, pads = encoded.valid[:, None, None, :], self._pad.after(encoded.lengths)
        of_layers = zip(memory, pads, strict=True)
        return DecoderState([Memory(own[0], own[1], biases(valid, pad.valid)) for own, pad in of_layers])

    def narrow(self, state: DecoderState, utterances: Tensor) -> DecoderState:
        """In place, because these are most of the memory in use. Short clips come last and end first."""
        moves = [(new, old) for new, old in enumerate(utterances.tolist()) if new != old]
        for part, (new, old) in product(chain(*state.memories), moves):
            part[new] = part[old]
        memories = [Memory(*(part[: len(utterances)] for part in memory)) for memory in state.memories]
        return replace(state, memories=memories)

    def read(
        self, state: DecoderState, tokens: Tensor, first: int
    ) -> tuple[Tensor, DecoderState, list[Tensor]]:
        (rows, steps), (_, heads, _, size) = tokens.shape, state.memories[0].keys.shape
        places, visible = places_read(state, tokens)
        places, causal = places.clamp(max=self._places - 1), torch.where(visible, 0.0, UNSEEN)
        names = [(f"keys{layer}", f"values{layer}") for layer in range(len(state.memories))]
        nothing = torch.zeros(rows, heads, 0, size)
        of_layers = (
            (state.carried.get(keys, nothing), state.carried.get(values, nothing), *memory)
            for (keys, values), memory in zip(names, state.memories, strict=True)
        )
        logits, *outputs = self._graph(tokens, places, torch.tensor([first]), causal, *chain(*of_layers))
        queries = outputs[2::3]
        del outputs[2::3]
        carried = state.carried | dict(zip(chain(*names), outputs, strict=True))
        return logits, DecoderState(state.memories, state.position + steps, carried), queries
