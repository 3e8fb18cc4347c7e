"""Gradients, and the nodes that change variables."""

from collections.abc import Sequence
from typing import Any

from kospeech.graph.arrays import broadcast_like
from kospeech.graph.engine import OPS, GraphError, Node, Variable, get_default_graph, graph_of, inputs_first


def gradients(y: Node, xs: Node | Sequence[Node]) -> list[Node | None]:
    """For each of `xs`, a node for the gradient of the sum of `y`, or None if `y` does not vary with it."""
    xs = [xs] if isinstance(xs, Node) else xs
    graph_of([y, *xs])
    ordered, varying = inputs_first([y]), set(xs)
    for node in ordered:
        if not varying.isdisjoint(node.inputs):
            varying.add(node)
    found = {y: broadcast_like(1.0, y)}
    for node in reversed(ordered):
        if node in found and not varying.isdisjoint(node.inputs):
            parts = OPS[node.op].gradient(found[node], node, *node.inputs, **node.options)
            for source, part in zip(node.inputs, parts, strict=True):
                if part is not None:
                    found[source] = found[source] + part if source in found else part
    return [found.get(x) for x in xs]


def initialize_all_variables() -> Node:
    """A node that sets each variable made so far in the default graph to its initial value."""
    variables = list(get_default_graph().variables)
    return Node("assign", [variable.initial for variable in variables], variables=variables)


class GradientDescentOptimizer:
    def __init__(self, learning_rate: Any) -> None:
        """The rate is a number, or a node such as a placeholder."""
        self.learning_rate = learning_rate

    def minimize(self, loss: Node, var_list: Sequence[Variable] | None = None) -> Node:
        """A node that takes one step. Every gradient is of the values before it."""
        if var_list is None:
            var_list = [variable for variable in loss.graph.variables if variable.trainable]
        steps = {
            variable: variable - self.learning_rate * gradient
            for variable, gradient in zip(var_list, gradients(loss, var_list), strict=True)
            if gradient is not None
        }
        if not steps:
            raise GraphError(f"{loss} depends on no trainable variable, so there is nothing to minimise.")
        return Node("assign", list(steps.values()), variables=list(steps))
