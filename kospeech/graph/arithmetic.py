"""Arithmetic. In each gradient rule, `g` is the gradient of the result `y`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kospeech.graph.arrays import reduce_sum, sum_like
from kospeech.graph.engine import Node, Op, register_op


def _elementwise(
    name: str, forward: Callable[..., Any], partials: Callable[..., Sequence[Node | None]]
) -> Op:
    """An operation whose inputs broadcast, so each one's gradient is summed back to its shape."""

    def gradient(g: Node, y: Node, *inputs: Node) -> list[Node | None]:
        pairs = zip(partials(g, y, *inputs), inputs, strict=True)
        return [None if partial is None else sum_like(partial, x) for partial, x in pairs]

    return register_op(name, forward, gradient, np.broadcast_shapes)


def _power_partials(g: Node, y: Node, a: Node, b: Node) -> list[Node]:
    # Where the base or the exponent is zero, the plain formulas would multiply zero by infinity.
    return [g * b * a ** where(b, b - 1, 1), g * y * log(where(a > 0, a, 1))]


add = _elementwise("add", lambda a, b: a + b, lambda g, y, a, b: [g, g])
subtract = _elementwise("subtract", lambda a, b: a - b, lambda g, y, a, b: [g, -g])
multiply = _elementwise("multiply", lambda a, b: a * b, lambda g, y, a, b: [g * b, g * a])
divide = _elementwise("divide", lambda a, b: a / b, lambda g, y, a, b: [g / b, -g * y / b])
power = _elementwise("power", lambda a, b: np.float_power(a, b), _power_partials)
less = _elementwise("less", lambda a, b: (a < b) * 1.0, lambda g, y, a, b: [None, None])
where: Op = _elementwise(
    "where",
    lambda condition, a, b: np.where(condition, a, b),
    lambda g, y, condition, a, b: [None, where(condition, g, 0.0), where(condition, 0.0, g)],
)
negative = register_op("negative", lambda x: -x, lambda g, y, x: [-g])
square = register_op("square", lambda x: x * x, lambda g, y, x: [2 * g * x])
sqrt = register_op("sqrt", lambda x: np.sqrt(x), lambda g, y, x: [g / (2 * y)])
exp = register_op("exp", lambda x: np.exp(x), lambda g, y, x: [g * y])
log = register_op("log", lambda x: np.log(x), lambda g, y, x: [g / x])
tanh = register_op("tanh", lambda x: np.tanh(x), lambda g, y, x: [g * (1 - y * y)])
sigmoid = register_op("sigmoid", lambda x: np.exp(-np.logaddexp(0, -x)), lambda g, y, x: [g * y * (1 - y)])


def _check_matrices(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if min(len(a), len(b)) < 2 or a[-1] != b[-2]:
        raise ValueError("it needs shapes that end in (n, k) and (k, m)")
    np.broadcast_shapes(a[:-2], b[:-2])


_flip: Op = register_op("matrix_transpose", lambda x: x.mT, lambda g, y, x: [_flip(g)])
matmul = register_op(
    "matmul",
    lambda a, b: a @ b,
    lambda g, y, a, b: [sum_like(g @ _flip(b), a), sum_like(_flip(a) @ g, b)],
    _check_matrices,
)
_log_softmax = register_op(
    "log_softmax",
    lambda x, *, axis: x - np.logaddexp.reduce(x, axis, keepdims=True),
    lambda g, y, x, axis: [g - exp(y) * reduce_sum(g, axis, keepdims=True)],
)


def log_softmax(x: Any, axis: int = -1) -> Node:
    return _log_softmax(x, axis=axis)


def softmax(x: Any, axis: int = -1) -> Node:
    return exp(log_softmax(x, axis))
