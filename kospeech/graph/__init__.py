"""A define-then-run engine on NumPy, which gives a second opinion on PyTorch's values and gradients.

It shares no code with the rest of the package, and training never imports it.
"""

# ruff: noqa: F401 (Every name here is public.)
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
from kospeech.graph.engine import (
    OPS,
    Constant,
    Graph,
    GraphError,
    Node,
    Session,
    Variable,
    convert_to_tensor,
    get_default_graph,
    placeholder,
    register_converter,
    register_op,
    reset_default_graph,
)
from kospeech.graph.learning import GradientDescentOptimizer, gradients, initialize_all_variables
