"""Graphs, and the nodes that they are made of. A node only describes a value: a session computes it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any, Self

import numpy as np


class GraphError(ValueError):
    """A graph was built or run wrongly. The message names the node."""


class Graph:
    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.sessions: list[Any] = []
        """Those that are open, the newest last."""
        self.numbers = count()

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        _defaults.append(self)
        try:
            yield self
        finally:
            _defaults.pop()


_defaults = [Graph()]


def get_default_graph() -> Graph:
    return _defaults[-1]


def reset_default_graph() -> None:
    _defaults[-1] = Graph()


def _operator(op: str, reflected: bool = False) -> Callable[..., "Node"]:
    def method(*operands: Any) -> "Node":
        from kospeech.graph.registry import OPS

        return OPS[op](*(operands[::-1] if reflected else operands))

    return method


class Node:
    """The result of the operation `op` on `inputs`, with the fixed `options` that it takes."""

    def __init__(
        self, op: str, inputs: Sequence["Node"] = (), name: str | None = None, /, **options: Any
    ) -> None:
        self.op, self.inputs, self.options = op, tuple(inputs), options
        self.graph: Graph = graph_of(inputs)
        self.name = name or f"{op}_{next(self.graph.numbers)}"

    def __repr__(self) -> str:
        return f"<{self.op} '{self.name}'>"

    def __bool__(self) -> bool:
        raise GraphError(f"{self} has no value until a session runs it, so it is neither true nor false.")

    def eval(self, feed_dict: Mapping["Node", Any] | None = None, session: Any = None) -> Any:
        """Run this node in `session`, or else in its graph's newest open one, or else in one of its own."""
        from kospeech.graph.session import Session

        if session or self.graph.sessions:
            return (session or self.graph.sessions[-1]).run(self, feed_dict)
        with Session(self.graph) as own:
            return own.run(self, feed_dict)

    def __getitem__(self, key: Any) -> "Node":
        return Node("index", [self], key=key)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __lt__, __gt__ = _operator("less"), _operator("less", True)
    __neg__ = _operator("negative")
    __array_ufunc__ = None  # So that an array on the left leaves the operator to the node.
    __iter__ = None  # Python would otherwise index it for ever.


class Constant(Node):
    def __init__(self, value: Any, name: str | None = None) -> None:
        super().__init__("constant", (), name, value=as_array(value, name or "A constant"))


class Variable(Node):
    """Each session keeps a value of its own for it, from `initialize_all_variables` on."""

    def __init__(self, initial_value: Any, name: str | None = None, trainable: bool = True) -> None:
        super().__init__("variable", (), name)
        self.initial = initial_value if isinstance(initial_value, Node) else Constant(initial_value)
        self.trainable = trainable
        if any(node.op == "variable" for node in inputs_first([self.initial])):
            raise GraphError(f"{self} cannot start from another variable. Use that one's `initial`.")
        graph_of([self, self.initial]).variables.append(self)


def placeholder(dtype: Any, name: str | None = None, shape: Sequence[int | None] | None = None) -> Node:
    """A value that each run feeds. `"float"` is float64, and None in `shape` is any size."""
    if not isinstance(name, str | None):
        raise GraphError(f"A placeholder's second argument is its name, but is {name!r}. Use shape=.")
    return Node("placeholder", (), name, dtype=np.dtype(dtype), shape=shape)


def as_array(value: Any, owner: object) -> np.ndarray:
    """A copy, so that a later change to `value` does not reach the graph."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise GraphError(f"{owner} needs rows of one length: {error}") from None
    if array.dtype.kind not in "biuf":
        raise GraphError(f"{owner} needs numbers, but was given {value!r}.")
    return array


def graph_of(nodes: Sequence[Node]) -> Graph:
    """The one graph that all of `nodes` are in, or the default one if there are none."""
    for node in nodes:
        if not isinstance(node, Node):
            raise GraphError(f"A node is needed here, and {node!r} is none.")
        if node.graph is not nodes[0].graph:
            raise GraphError(f"{nodes[0]} and {node} are in different graphs. Build both in one.")
    return nodes[0].graph if nodes else get_default_graph()


def inputs_first(ends: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """Every node that `ends` need, short of the `known` ones, each after its inputs. It does not recurse."""
    ordered, seen, waiting = [], set(), [(node, False) for node in ends]
    while waiting:
        node, inputs_done = waiting.pop()
        if inputs_done:
            ordered.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            waiting += [(node, True), *((source, False) for source in node.inputs)]
    return ordered
