"""Every operation's gradient against finite differences."""

import numpy as np
import pytest

import kospeech.graph as tf
from kospeech.graph.engine import inputs_first

BROADCAST = (2, 1, 3), (4, 1)
CASES = {
    **{name: (tf.OPS[name], *BROADCAST) for name in ("add", "subtract", "multiply", "divide", "power")},
    **{
        name: (tf.OPS[name], (2, 3))
        for name in ("negative", "square", "sqrt", "exp", "log", "tanh", "sigmoid")
    },
    "a scalar broadcast": (tf.multiply, (), (2, 3)),
    "an input used twice": (lambda x: x * x + x, (3,)),
    "a power of a negative base": (lambda x: (-x) ** 3, (3,)),
    "where": (lambda a, b: tf.where(a < b, a * a, b), *BROADCAST),
    "matmul": (tf.matmul, (2, 1, 3, 4), (5, 4, 2)),
    "log_softmax": (lambda x: tf.log_softmax(x, 0), (3, 2)),
    "a masked softmax": (lambda x: tf.softmax(tf.where([True, True, False], x, -np.inf)), (2, 3)),
    "a whole sum": (tf.reduce_sum, (2, 3)),
    "a sum over axes": (lambda x: tf.reduce_sum(x, (0, -1)), (2, 3, 4)),
    "a mean that keeps its axis": (lambda x: tf.reduce_mean(x, 1, keepdims=True), (2, 3)),
    "reshape": (lambda x: tf.reshape(x, (3, -1)), (2, 3)),
    "transpose": (lambda x: tf.transpose(tf.transpose(x, (-1, 0, 1))), (2, 3, 4)),
    "a slice": (lambda x: x[None, 1:, ::-2], (3, 4)),
    "repeated indices": (lambda x: x[[0, 2, 0], [1, 1, 1]], (3, 2)),
    "concat": (lambda a, b: tf.concat([a, b, a], -1), (2, 1), (2, 3)),
    "stack": (lambda a, b: tf.stack([a, b], 1), (2, 3), (2, 3)),
}


def build(case):
    """A scalar that varies with the case's result, and another that varies with the first one's gradients."""
    function, *shapes = CASES[case]
    rng = np.random.default_rng(0)
    feed = {tf.placeholder("float", shape=shape): rng.uniform(0.5, 2, shape) for shape in shapes}

    def scalar(node):
        return tf.reduce_sum(tf.square(node) * rng.normal(size=np.shape(node.eval(feed))))

    first = scalar(function(*feed))
    return feed, [first, sum(scalar(gradient) for gradient in tf.gradients(first, list(feed)))]


def finite_differences(y, x, feed, step=1e-6):
    nudges = np.eye(feed[x].size).reshape(-1, *feed[x].shape) * step
    changes = [y.eval(feed | {x: feed[x] + nudge}) - y.eval(feed | {x: feed[x] - nudge}) for nudge in nudges]
    return np.reshape(changes, feed[x].shape) / (2 * step)


@pytest.mark.parametrize("case", CASES)
def test_gradients_and_their_own_gradients_match_finite_differences(case):
    feed, scalars = build(case)
    for y in scalars:
        for x, gradient in zip(feed, tf.gradients(y, list(feed)), strict=True):
            expected = finite_differences(y, x, feed)
            assert gradient.eval(feed).shape == expected.shape
            np.testing.assert_allclose(gradient.eval(feed), expected, atol=1e-6 * (1 + abs(expected).max()))


def test_the_cases_use_every_registered_operation():
    assert {node.op for case in CASES for node in inputs_first(build(case)[1])} >= tf.OPS.keys()


def test_a_power_has_finite_gradients_at_zero():
    x, exponent = tf.Constant([0.0, 0.0]), tf.Constant([0.0, 2.0])
    assert np.array(tf.Session().run(tf.gradients(x**exponent, [x, exponent]))).tolist() == [[0, 0], [0, 0]]


def test_there_is_no_gradient_for_what_the_result_does_not_vary_with():
    x, other = tf.Constant(1.0), tf.Constant(2.0)
    assert tf.gradients(tf.where(x < 2, 1.0, 0.0), [x, other]) == [None, None]
