"""A fully connected neural network, as a chain of layers, trained by Adam a batch at a time."""

import math
from typing import Any

from cbgym.base.arrays import Floats
from cbgym.engine.dense import AVERAGE, adam_step, matmul, relu, relu_backward
from cbgym.engine.state import Derived, state
from cbgym.engine.vectors import matrices, multiply, vectors

ACTIVATIONS = ("relu", "tanh", "logistic", "identity")


@state
class Inputs:
    """The start of a chain. Each row of `outputs` is a 1, and then the features of one round."""

    outputs: Derived

    def forward(self, n_rows: int, averaged: bool) -> None:
        pass

    def backward(self, above: Any, rate: float, decay: float, averaging: float) -> None:
        pass


@state
class Linear:
    """The last layer: outputs = weights @ the outputs of the layer below."""

    below: Any  # `Inputs` or `Hidden`
    weights: Floats  # a row for each output; the first column holds the biases
    history: Floats  # running averages of the weights, of their gradient and of its square
    gradient: Derived  # of the loss, in the weights
    outputs: Derived  # a row for each round of the batch
    errors: Derived  # the gradient of the loss in each output, before any activation

    def forward(self, n_rows: int, averaged: bool) -> None:
        """Fill the first rows of `outputs`. The averaged weights are steadier than the latest."""
        self.below.forward(n_rows, averaged)
        weights = self.history[AVERAGE] if averaged else self.weights
        for row in range(n_rows):
            multiply(weights, self.below.outputs[row], self.outputs[row])
            self.activate(self.outputs[row])

    def activate(self, units: Floats) -> None:
        pass

    def descend(self, rate: float, decay: float, averaging: float) -> None:
        """One step of training for this layer and all below it, once `errors` is filled."""
        matmul(self.errors.T, self.below.outputs, self.gradient)
        self.below.backward(self, rate, decay, averaging)
        adam_step(self.weights, self.gradient, self.history, rate, decay, averaging)

    def set_weights(self, weights: Floats) -> None:
        """Set the weights and their average. Call this from Python, not from compiled code."""
        n_outputs, n_inputs = weights.shape
        self.weights[:n_outputs, :n_inputs] = self.history[AVERAGE, :n_outputs, :n_inputs] = weights


@state
class Hidden(Linear):
    """A hidden layer. Its first unit is always 1, which gives the next layer its biases."""

    activation: int  # an index into `ACTIVATIONS`. Only ReLU layers can be trained.

    def activate(self, units: Floats) -> None:
        if self.activation == 0:
            relu(units)
        elif self.activation < 3:
            for j in range(len(units)):
                z = units[j]
                units[j] = math.tanh(z) if self.activation == 1 else (1 + math.tanh(z / 2)) / 2
        units[0] = 1.0

    def backward(self, above: Any, rate: float, decay: float, averaging: float) -> None:
        errors, outputs = self.errors, self.outputs
        matmul(above.errors, above.weights, errors)
        for row in range(len(errors)):
            relu_backward(outputs[row], errors[row])
            errors[row, 0] = 0.0
        self.descend(rate, decay, averaging)


def hidden_layers(n_inputs: int, sizes: list[int], batch: int, activation: str = "relu") -> Any:
    """The last of a chain of hidden layers, whose weights are 0. Each size includes the first unit.

    `batch` is 1, or a multiple of 8 if the layers are to be trained.
    """
    layer: Any = Inputs(vectors(batch, n_inputs + 1))
    layer.outputs[:, 0] = 1
    for size in sizes:
        layer = Hidden(*output_layer(layer, size), ACTIVATIONS.index(activation))  # type: ignore[call-arg, misc]
    return layer


def output_layer(below: Any, n_outputs: int) -> Linear:
    """A layer on top of another, whose weights are 0."""
    batch, n_inputs = below.outputs.shape
    weights, gradient = matrices(2, n_outputs, n_inputs)
    history = matrices(3, n_outputs, n_inputs)
    return Linear(below, weights, history, gradient, *vectors(2, batch, n_outputs))


def chain(last: Any) -> list[Any]:
    """The `Inputs`, and then every layer up to `last`."""
    return [last] if isinstance(last, Inputs) else [*chain(last.below), last]
