"""Graphs of nodes, the operations that nodes stand for, and the sessions that compute their values."""

import inspect
from bisect import insort
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from numbers import Real
from typing import Any, Self

import numpy as np


class GraphError(ValueError):
    """A graph was built or run wrongly. The message names the node."""


class Graph:
    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.sessions: list[Session] = []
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

    def eval(self, feed_dict: Mapping["Node", Any] | None = None, session: "Session | None" = None) -> Any:
        """Run this node in `session`, or else in its graph's newest open one, or else in one of its own."""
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
