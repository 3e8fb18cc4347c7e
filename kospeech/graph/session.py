"""Running a graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from kospeech.graph.nodes import Graph, GraphError, Node, as_array, get_default_graph, inputs_first
from kospeech.graph.registry import OPS


class Session:
    """Holds the values of a graph's variables."""

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph or get_default_graph()
        self.graph.sessions.append(self)
        self._variables: dict[Node, np.ndarray] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self in self.graph.sessions:
            self.graph.sessions.remove(self)

    def run(self, fetches: Node | Sequence[Node], feed_dict: Mapping[Node, Any] | None = None) -> Any:
        """The value of a node, or a list for a list. Variables change only once all is computed."""
        if self not in self.graph.sessions:
            raise GraphError("This session is closed. Open another.")
        wanted: Sequence[Any] = fetches if isinstance(fetches, list | tuple) else [fetches]
        feed_dict = feed_dict or {}
        for node in (*wanted, *feed_dict):
            if not isinstance(node, Node):
                raise GraphError(f"Only nodes can be fetched or fed, and {node!r} is none.")
            if node.graph is not self.graph:
                raise GraphError(f"{node} and this session are of different graphs. Use Session(node.graph).")
        values: dict[Node, Any] = {node: _fed(node, value) for node, value in feed_dict.items()}
        assigned: dict[Node, np.ndarray] = {}
        for node in inputs_first(wanted, known=values):
            inputs = [values[source] for source in node.inputs]
            if node.op == "assign":
                assigned.update(zip(node.options["variables"], inputs, strict=True))
            values[node] = None if node.op == "assign" else self._compute(node, inputs)
        self._variables |= assigned
        results = [None if values[node] is None else values[node].copy()[()] for node in wanted]
        return results if wanted is fetches else results[0]

    def _compute(self, node: Node, inputs: list[np.ndarray]) -> np.ndarray:
        if node.op == "constant":
            return node.options["value"]
        if node.op == "placeholder":
            raise GraphError(f"{node} was not fed. Give it a value in feed_dict.")
        if node.op == "variable":
            if node not in self._variables:
                raise GraphError(f"{node} is uninitialised. Run initialize_all_variables() first.")
            return self._variables[node]
        op, shapes = OPS[node.op], [value.shape for value in inputs]
        try:
            if op.check:
                op.check(*shapes, **node.options)
            return np.asarray(op.forward(*inputs, **node.options))
        except (ValueError, IndexError, TypeError) as error:
            given = " and ".join(
                f"{one} of shape {shape}" for one, shape in zip(node.inputs, shapes, strict=True)
            )
            raise GraphError(f"{node} cannot take {given}: {error}") from None


def _fed(node: Node, value: Any) -> np.ndarray:
    array = as_array(value, node)
    if node.op != "placeholder":
        return array
    dtype, shape = node.options["dtype"], node.options["shape"]
    if shape is not None and not (
        len(shape) == array.ndim
        and all(size in (None, fed) for size, fed in zip(shape, array.shape, strict=True))
    ):
        raise GraphError(f"{node} has the shape {tuple(shape)}, but was fed {array.shape}.")
    if dtype.kind != "f" and (array.astype(dtype) != array).any():
        raise GraphError(f"{node} holds {dtype}, which cannot hold the {array.dtype} that it was fed.")
    return array.astype(dtype)
