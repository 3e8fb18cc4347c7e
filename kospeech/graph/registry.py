"""The operations that nodes can stand for, and the converters that turn other values into nodes."""

import inspect
from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from kospeech.graph.nodes import Constant, GraphError, Node, graph_of


@dataclass(frozen=True)
class Op:
    """Call it to add a node to the graph. Positional arguments are inputs, and keywords are options."""

    name: str
    forward: Callable[..., Any]
    """`(*arrays, **options)` → an array."""
    gradient: Callable[..., Sequence[Node | None]]
    """`(gradient of the result, result, *inputs, **options)` → a node or None for each input."""
    check: Callable[..., object] | None
    """`(*shapes, **options)` raises `ValueError` for inputs that `forward` cannot take."""

    def __call__(self, *inputs: Any, name: str | None = None, **options: Any) -> Node:
        try:
            inspect.signature(self.forward).bind(*inputs, **options)
        except TypeError as error:
            raise GraphError(f"Wrong arguments for {self.name}: {error}.") from None
        with graph_of([value for value in inputs if isinstance(value, Node)]).as_default():
            return Node(self.name, [convert_to_tensor(value) for value in inputs], name, **options)


OPS: dict[str, Op] = {}


def register_op(
    name: str,
    forward: Callable[..., Any],
    gradient: Callable[..., Sequence[Node | None]],
    check: Callable[..., object] | None = None,
) -> Op:
    if name in OPS:
        raise GraphError(f"The operation '{name}' is already registered. Pick another name.")
    OPS[name] = Op(name, forward, gradient, check)
    return OPS[name]


_converters: list[tuple[int, Any, Callable[[Any], Node]]] = []


def register_converter(
    kind: type | tuple[type, ...], convert: Callable[[Any], Node], priority: int = 100
) -> None:
    """Lower priorities are tried first, and equal ones in turn. One that returns `NotImplemented` passes."""
    insort(_converters, (priority, kind, convert), key=lambda entry: entry[0])


def convert_to_tensor(value: Any) -> Node:
    for _, kind, convert in _converters:
        if isinstance(value, kind) and (node := convert(value)) is not NotImplemented:
            return node
    raise GraphError(f"Cannot make a node of the {type(value).__name__} {value!r}. See register_converter.")


register_converter(Node, lambda node: node, priority=0)
register_converter((Real, np.ndarray, np.generic, list, tuple), Constant, priority=200)
