"""Writing an ONNX graph node by node. Tracing a large model would take minutes, and twice its memory."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from kospeech.whisper.int8.rounding import round_rows

OPSETS = {"": 20, "com.microsoft": 1}
PAGE_BYTES = 2**16
"""Large constants begin at multiples of this in a file of their own, so that they can be memory-mapped."""


class Graph:
    """Values are known by their names. Any other argument of an operator becomes a constant."""

    def __init__(self, path: Path) -> None:
        self._path, self._data = path, path.with_suffix(".data")
        self._data.write_bytes(b"")
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: list[Any] = []

    def input(self, name: str, dtype: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, dtype, None))
        return name

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> str:
        """The output of `operator`, whose name may begin with that of its domain."""
        return self.outputs(1, operator, *arguments, **attributes)[0]

    def outputs(self, count: int, operator: str, *arguments: Any, **attributes: Any) -> list[str]:
        domain, _, kind = operator.rpartition(".")
        inputs = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in arguments]
        names = [f"{kind}{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        return names

    def int8_linear(self, rows: str, weight: np.ndarray) -> str:
        """Each row is rounded at a scale of its own, so a loud step or another clip costs it no precision."""
        rounded, scales = round_rows(weight)
        peaks = self("Max", self("ReduceMax", self("Abs", rows), [-1]), np.float32(1e-12))
        step, zero = np.float32(1 / 127), np.uint8(128)
        as_bytes = self("QuantizeLinear", self("Div", rows, peaks), step, zero)
        product = self("com.microsoft.MatMulIntegerToFloat", as_bytes, rounded.T, step, 1 / scales, zero)
        return self("Mul", product, peaks)

    def save(self, outputs: list[str]) -> None:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, self._path.stem, self._inputs, results, self._constants)
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        self._path.write_bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()
        )

    def _constant(self, array: np.ndarray) -> str:
        tensor = numpy_helper.from_array(array, f"constant{len(self._constants)}")
        if array.nbytes >= PAGE_BYTES:
            with self._data.open("ab") as file:
                file.write(bytes(-file.tell() % PAGE_BYTES))
                place = {"location": self._data.name, "offset": file.tell(), "length": array.nbytes}
                file.write(tensor.raw_data)
            entries = [{"key": key, "value": str(value)} for key, value in place.items()]
            tensor = TensorProto(
                name=tensor.name,
                dims=tensor.dims,
                data_type=tensor.data_type,
                data_location=TensorProto.EXTERNAL,
                external_data=entries,
            )
        self._constants.append(tensor)
        return tensor.name
