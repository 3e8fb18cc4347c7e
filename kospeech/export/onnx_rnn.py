"""The listener's layers as ONNX's own recurrent operators, as torch cannot trace them for any length."""

from typing import Any

import torch
from torch import Tensor, nn

from kospeech.models.encoders.listener import BidirectionalLayer

_OPERATORS: dict[type, tuple[str, list[int], dict[str, Any]]] = {
    nn.LSTM: ("LSTM", [0, 3, 1, 2], {}),
    nn.GRU: ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
}
"""The name in ONNX, the places of its gates among torch's, and what else makes it compute as torch does."""


class OnnxRnn(nn.Module):
    def __init__(self, layer: BidirectionalLayer) -> None:
        super().__init__()
        self.operator, gates, options = _OPERATORS[type(layer.forwards)]
        self.size = layer.forwards.hidden_size
        self.options: Any = options | {"hidden_size": self.size, "direction": "bidirectional"}

        def both_ways(name: str) -> Tensor:
            weights = torch.stack([getattr(rnn, name).detach() for rnn in (layer.forwards, layer.backwards)])
            return weights.unflatten(1, (len(gates), -1))[:, gates].flatten(1, 2)

        biases = torch.cat([both_ways("bias_ih_l0"), both_ways("bias_hh_l0")], 1)
        self.weights = nn.ParameterList([both_ways("weight_ih_l0"), both_ways("weight_hh_l0"), biases])

    def forward(self, values: Tensor, lengths: Tensor, reversal: Tensor | None = None) -> Tensor:
        batch, time, _ = values.shape
        inputs, shape = [values.transpose(0, 1), *self.weights], (time, 2, batch, self.size)
        steps = torch.onnx.ops.symbolic(self.operator, inputs, self.options, dtype=values.dtype, shape=shape)
        return steps.permute(2, 0, 1, 3).flatten(2)


def replace_rnns(network: nn.Module) -> None:
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is BidirectionalLayer:
                setattr(module, name, OnnxRnn(child))
