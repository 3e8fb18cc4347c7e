"""Operations that move, join and sum elements.

A gradient must have its input's shape, which is known only in a run. So an operation named `…_like` takes the
shape of its second input, and none of its values.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kospeech.graph.engine import Node, Op, convert_to_tensor, graph_of, register_converter, register_op

Axis = int | Sequence[int] | None


def _sum_like(x: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Undo broadcasting."""
    x = x.sum(tuple(range(x.ndim - like.ndim)))
    return x.sum(tuple(axis for axis, size in enumerate(like.shape) if size == 1), keepdims=True)


def _scatter_like(x: np.ndarray, like: np.ndarray, *, key: Any) -> np.ndarray:
    """Undo indexing. A place that was picked twice gets both values."""
    scattered = np.zeros(like.shape, x.dtype)
    np.add.at(scattered, key, x)
    return scattered


def _part_like(x: np.ndarray, *parts: np.ndarray, axis: int, place: int) -> np.ndarray:
    """Undo joining, for one of the parts."""
    return np.split(x, np.cumsum([part.shape[axis] for part in parts]), axis)[place]


def _sum_gradient(g: Node, _: Node, x: Node, axis: Axis, keepdims: bool) -> list[Node]:
    return [broadcast_like(g if keepdims or axis is None else expand_dims(g, axis), x)]


def _transpose_gradient(g: Node, _: Node, x: Node, perm: Sequence[int] | None) -> list[Node]:
    return [transpose(g, perm and np.argsort(np.mod(perm, len(perm))).tolist())]


def _concat_gradient(g: Node, _: Node, *parts: Node, axis: int) -> list[Node]:
    return [part_like(g, *parts, axis=axis, place=place) for place in range(len(parts))]


def _part_gradient(g: Node, _: Node, x: Node, *parts: Node, axis: int, place: int) -> list[Node | None]:
    pieces = [g if number == place else broadcast_like(0.0, part) for number, part in enumerate(parts)]
    return [concat(pieces, axis), *(None for _ in parts)]


sum_like = register_op("sum_like", _sum_like, lambda g, y, x, like: [broadcast_like(g, x), None])
broadcast_like: Op = register_op(
    "broadcast_like",
    lambda x, like: np.broadcast_to(x, like.shape),
    lambda g, y, x, like: [sum_like(g, x), None],
)
reshape_like: Op = register_op(
    "reshape_like", lambda x, like: x.reshape(like.shape), lambda g, y, x, like: [reshape_like(g, x), None]
)
scatter_like = register_op("scatter_like", _scatter_like, lambda g, y, x, like, key: [g[key], None])
part_like = register_op("part_like", _part_like, _part_gradient)
register_op("index", lambda x, *, key: x[key], lambda g, y, x, key: [scatter_like(g, x, key=key)])
_sum = register_op("reduce_sum", lambda x, *, axis, keepdims: x.sum(axis, keepdims=keepdims), _sum_gradient)
_reshape = register_op(
    "reshape", lambda x, *, shape: x.reshape(shape), lambda g, y, x, shape: [reshape_like(g, x)]
)
_expand = register_op(
    "expand_dims", lambda x, *, axis: np.expand_dims(x, axis), lambda g, y, x, axis: [reshape_like(g, x)]
)
_transpose = register_op("transpose", lambda x, *, perm: x.transpose(perm), _transpose_gradient)
_concat = register_op("concat", lambda *parts, axis: np.concatenate(parts, axis), _concat_gradient)


def reduce_sum(x: Any, axis: Axis = None, keepdims: bool = False) -> Node:
    return _sum(x, axis=tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims)


def reduce_mean(x: Any, axis: Axis = None, keepdims: bool = False) -> Node:
    return reduce_sum(x, axis, keepdims) / reduce_sum(broadcast_like(1.0, x), axis, keepdims)


def reshape(x: Any, shape: Sequence[int]) -> Node:
    return _reshape(x, shape=shape)


def expand_dims(x: Any, axis: int | Sequence[int]) -> Node:
    return _expand(x, axis=axis)


def transpose(x: Any, perm: Sequence[int] | None = None) -> Node:
    return _transpose(x, perm=perm)


def concat(parts: Sequence[Any], axis: int = 0) -> Node:
    return _concat(*parts, axis=axis)


def stack(parts: Sequence[Any], axis: int = 0) -> Node:
    with graph_of(_nodes_in(parts)).as_default():
        return concat([expand_dims(convert_to_tensor(part), axis) for part in parts], axis)


def _nodes_in(value: Any) -> list[Node]:
    if isinstance(value, list | tuple):
        return [node for part in value for node in _nodes_in(part)]
    return [value] if isinstance(value, Node) else []


register_converter((list, tuple), lambda parts: stack(parts) if _nodes_in(parts) else NotImplemented, 150)
