"""A define-then-run engine on NumPy, which gives a second opinion on PyTorch's values and gradients.

It shares no code with the rest of the package, and training never imports it.
"""

from kospeech.graph.arithmetic import (
    add,
    divide,
    exp,
    less,
    log,
    log_softmax,
    matmul,
    multiply,
    negative,
    power,
    sigmoid,
    softmax,
    sqrt,
    square,
    subtract,
    tanh,
    where,
)
from kospeech.graph.arrays import concat, expand_dims, reduce_mean, reduce_sum, reshape, stack, transpose
from kospeech.graph.learning import GradientDescentOptimizer, gradients, initialize_all_variables
from kospeech.graph.nodes import (
    Constant,
    Graph,
    GraphError,
    Node,
    Variable,
    get_default_graph,
    placeholder,
    reset_default_graph,
)
from kospeech.graph.registry import OPS, convert_to_tensor, register_converter, register_op
from kospeech.graph.session import Session

__all__ = [
    "OPS",
    "Constant",
    "GradientDescentOptimizer",
    "Graph",
    "GraphError",
    "Node",
    "Session",
    "Variable",
    "add",
    "concat",
    "convert_to_tensor",
    "divide",
    "exp",
    "expand_dims",
    "get_default_graph",
    "gradients",
    "initialize_all_variables",
    "less",
    "log",
    "log_softmax",
    "matmul",
    "multiply",
    "negative",
    "placeholder",
    "power",
    "reduce_mean",
    "reduce_sum",
    "register_converter",
    "register_op",
    "reset_default_graph",
    "reshape",
    "sigmoid",
    "softmax",
    "sqrt",
    "square",
    "stack",
    "subtract",
    "tanh",
    "transpose",
    "where",
]
