"""Ridge regression on the last hidden layer of a network, and the training of that network."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.binding import Binding
from cbgym.engine.dense import BETA1, BETA2
from cbgym.engine.state import Derived, compiled, state
from cbgym.engine.vectors import require_matrices

from .embedded import Embedded, embedded_fields
from .network import Hidden, Linear, chain, hidden_layers, output_layer

BATCH, RATE = 128, 0.01


@state
class Neural(Embedded):
    """The features are the units of a network's last hidden layer."""

    network: Hidden
    inputs: Derived  # the network's own array
    n_features: int

    def embed(self, part: Floats, out: Floats) -> None:
        for i in range(len(part)):
            self.inputs[0, i + 1] = part[i]
        self.network.forward(1, False)
        for i in range(self.n_features):
            out[i] = self.network.outputs[0, i + 1]


def neural_fields(
    n_arms: int, n_parts: int, context_dim: int, sizes: list[int], activation: str, ridge: float
) -> dict[str, Any]:
    """The fields of a `Neural` with hidden layers of these sizes, whose weights are all 0."""
    hint = "make the hidden layers smaller"
    require_matrices(n_arms // n_parts, sizes[-1], hint)
    require_matrices(5 * (len(sizes) - 1), max(sizes), hint)
    network = hidden_layers(context_dim // n_parts, [size + 1 for size in sizes], 1, activation)
    return dict(
        **embedded_fields(n_arms, n_parts, context_dim, sizes[-1], ridge),
        network=network,
        inputs=chain(network)[0].outputs,
        n_features=sizes[-1],
    )


def copy_layers(network: Hidden, weights: list[Floats], biases: list[Floats]) -> None:
    """Set the hidden layers from scikit-learn's `coefs_` and `intercepts_`."""
    for layer, matrix, bias in zip(chain(network)[1:], weights, biases, strict=False):
        layer.set_weights(np.pad(np.column_stack([bias, matrix.T]), ((1, 0), (0, 0))))


def train(
    inputs: Floats, outputs: Ints, rewards: Floats, sizes: list[int], steps: int, rng: Generator
) -> tuple[list[Floats], list[Floats]]:
    """The hidden layers of a new network, fitted so that each row's own output is its reward."""
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    spread[spread <= 1e-9 * abs(centre)] = np.inf  # so that a constant feature becomes 0
    inputs, rewards = (inputs - centre) / spread, (rewards - rewards.mean()) / (rewards.std() or 1)

    widths, n_outputs = [n + 1 for n in (inputs.shape[1], *sizes)], int(outputs.max()) + 1
    network = output_layer(hidden_layers(inputs.shape[1], widths[1:], BATCH), n_outputs)
    start, *layers = chain(network)
    for layer, (m, n) in zip(layers, pairwise([*widths, n_outputs]), strict=True):
        layer.set_weights(rng.uniform(-1, 1, (n, m)) * math.sqrt(6 / (m + n)))  # Glorot's rule
    batches = rng.integers(len(inputs), size=(steps, BATCH))
    Binding(network).call(_fit, start.outputs, inputs, outputs, rewards, batches)

    fitted = [
        layer.weights[1:n, :m].T for layer, (m, n) in zip(layers, pairwise(widths), strict=False)
    ]
    fitted[0][1:] /= spread[:, None]
    fitted[0][0] -= centre @ fitted[0][1:]
    return [matrix[1:] for matrix in fitted], [matrix[0] for matrix in fitted]


@compiled
def _fit(
    network: Linear, batch: Floats, inputs: Floats, outputs: Ints, rewards: Floats, batches: Ints
) -> None:
    """A step down half the mean squared error, for each row of `batches`."""
    for step in range(len(batches)):
        rows = batches[step]
        for i in range(BATCH):
            for j in range(inputs.shape[1]):
                batch[i, j + 1] = inputs[rows[i], j]
        network.forward(BATCH, False)
        network.errors.fill(0.0)
        for i in range(BATCH):
            output = outputs[rows[i]]
            network.errors[i, output] = (network.outputs[i, output] - rewards[rows[i]]) / BATCH
        rate = RATE * math.sqrt(1 - BETA2 ** (step + 1.0)) / (1 - BETA1 ** (step + 1.0))
        network.descend(rate, 0.0, 1.0)
