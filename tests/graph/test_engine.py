import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest

import kospeech.graph as tf
from kospeech.graph import engine


def test_variables_add_up_once_initialised_and_are_an_error_before():
    total, session = tf.add(tf.Variable(2, name="two"), tf.Variable(3)), tf.Session()
    with pytest.raises(tf.GraphError, match="is uninitialised"):
        session.run(total)
    session.run(tf.initialize_all_variables())
    assert session.run(total) == total.eval() == 5
    with pytest.raises(tf.GraphError, match="is uninitialised"):
        tf.Session().run(total)


def test_gradient_descent_fits_a_line_a_point_at_a_time():
    xs = np.linspace(-1, 1, 100)
    ys = 2 * xs + 10 + np.random.default_rng(0).normal(0, 0.33, 100)
    X, Y = tf.placeholder("float", "X"), tf.placeholder("float", "Y")
    w, b = tf.Variable(0.0, name="weight"), tf.Variable(0.0, name="bias")
    step = tf.GradientDescentOptimizer(0.01).minimize(tf.square(Y - X * w - b))
    with tf.Session() as session:
        session.run(tf.initialize_all_variables())
        for x, y in [*zip(xs, ys, strict=True)] * 10:
            session.run(step, feed_dict={X: x, Y: y})
        assert session.run([w, b]) == [pytest.approx(2, abs=0.25), pytest.approx(10, abs=0.15)]


def test_a_step_updates_all_variables_from_the_same_values_and_spares_the_rest():
    a, b, fixed, unused = (
        tf.Variable(2.0),
        tf.Variable(3.0),
        tf.Variable(1.0, trainable=False),
        tf.Variable(7),
    )
    step, session = tf.GradientDescentOptimizer(0.5).minimize(a * b * fixed), tf.Session()
    session.run(tf.initialize_all_variables())
    assert session.run([step, a]) == [None, 2]
    assert session.run([a, b, fixed, unused]) == [0.5, 2, 1, 7]


def test_each_needed_node_is_computed_once_and_no_other(monkeypatch):
    calls = []
    monkeypatch.setitem(tf.OPS, "noted", engine.Op("noted", lambda x: calls.append(x) or x, None, None))
    shared, _ = tf.OPS["noted"](3), tf.OPS["noted"](tf.placeholder("float"))
    assert tf.Session().run([shared + shared, shared * 2, shared]) == [6, 6, 3]
    assert calls == [3]


def test_a_chain_deeper_than_the_recursion_limit_runs_and_has_a_gradient():
    end = x = tf.placeholder("float")
    for _ in range(2 * sys.getrecursionlimit()):
        end = -end
    assert tf.Session().run([end, *tf.gradients(end, x)], {x: 4}) == [4, 1]


def test_numbers_lists_and_arrays_mix_with_nodes_on_either_side():
    x = tf.placeholder("float")
    mixed = np.array([1.0, 2.0]) * x + [10, 20] - 2**x + 6 / x + tf.convert_to_tensor([x, 0])
    assert mixed.eval({x: 3}).tolist() == [10, 20]


def test_converters_are_tried_by_priority_and_may_pass(monkeypatch):
    monkeypatch.setattr(engine, "_converters", list(engine._converters))
    tf.register_converter(Fraction, lambda value: tf.Constant(float(value)))
    tf.register_converter(
        Fraction, lambda value: tf.Constant(0) if value < 0 else NotImplemented, priority=50
    )
    assert [tf.convert_to_tensor(Fraction(n, 2)).eval() for n in (1, -1)] == [0.5, 0]


def test_values_are_copied_on_the_way_in_and_out():
    initial, session = np.zeros(2), tf.Session()
    variable = tf.Variable(initial)
    initial += 1
    session.run(tf.initialize_all_variables())
    session.run(variable)[:] = 5
    assert session.run(variable).tolist() == [0, 0]


def test_an_operand_joins_the_graph_of_the_node_beside_it():
    with tf.Graph().as_default() as other:
        x = tf.Constant(2.0)
    assert tf.Session(other).run([x + 1, *tf.gradients(x * [x, 3], x)]) == [3, 7]


def foreign():
    with tf.Graph().as_default():
        return tf.Constant(1, name="abroad")


def closed():
    with tf.Session() as session:
        return session


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: (tf.placeholder("float", "X") + 1).eval(), "'X'> was not fed"),
        (lambda: tf.add([1, 2], [1, 2, 3], name="sum").eval(), r"'sum'.*shape \(2,\).*shape \(3,\)"),
        (lambda: tf.matmul(np.ones((2, 3)), np.ones((2, 3))).eval(), r"end in \(n, k\) and \(k, m\)"),
        (lambda: tf.reshape([1, 2, 3], (2, 2)).eval(), r"reshape.*shape \(3,\)"),
        (lambda: (x := tf.placeholder("float", "X", (None, 2))).eval({x: [1, 2]}), r"'X'.*fed \(2,\)"),
        (lambda: (x := tf.placeholder("int", "X")).eval({x: 1.5}), "'X'> holds int64"),
        (lambda: tf.placeholder("float", (2, 3)), "shape="),
        (lambda: tf.Constant(1) + foreign(), "'abroad'> are in different graphs"),
        (lambda: tf.Session().run(foreign()), "different graphs"),
        (lambda: tf.gradients(tf.Constant(1), foreign()), "different graphs"),
        (lambda: tf.Session().run(5), "Only nodes"),
        (lambda: closed().run(tf.Constant(1)), "closed"),
        (lambda: tf.Variable(tf.Variable(1) * 2), "another variable"),
        (lambda: tf.gradients([tf.Constant(1)], []), "A node is needed"),
        (lambda: tf.add(1), "Wrong arguments for add"),
        (lambda: tf.add(1, "two"), "str 'two'"),
        (lambda: tf.Constant([[1], [2, 3]]), "rows of one length"),
        (lambda: bool(tf.Constant(1) < 2), "neither true nor false"),
        (lambda: tf.GradientDescentOptimizer(1).minimize(tf.Constant(1.0)), "no trainable variable"),
    ],
)
def test_a_mistake_gets_a_message_that_names_its_cause(mistake, message):
    with pytest.raises(tf.GraphError, match=message):
        mistake()


def test_the_engine_does_not_import_torch():
    code = "import sys, kospeech.graph; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
