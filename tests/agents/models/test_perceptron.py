import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from cbgym.agents.models.network import chain
from cbgym.agents.models.perceptron import BATCH, perceptron
from cbgym.engine.dense import shrink_columns
from cbgym.engine.vectors import matrices

ARMS = 3


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    network = perceptron(ARMS, 4, rng)
    network.heads.set_weights(rng.normal(size=(ARMS, 64)))
    for row in range(BATCH):
        network.inputs(row)[:4] = rng.normal(size=4)
    return network


def sums(network, first, second, heads):
    units = chain(network.heads)[0].outputs
    for weights in (first, second):
        units = np.maximum(units @ weights.T, 0)
        units[:, 0] = 1
    return units @ heads[:ARMS].T


def weights_of(network):
    return [layer.weights.copy() for layer in chain(network.heads)[1:]]


@pytest.mark.parametrize(("competition", "link"), [(0, expit), (1, softmax)])
def test_competition_runs_from_separate_outputs_to_a_softmax(network, competition, link):
    network.competition[0], out = competition, np.empty(ARMS)
    network.predict(out)
    assert out == pytest.approx(link(sums(network, *weights_of(network))[0]))


def test_gradients_match_finite_differences(network):
    rng = np.random.default_rng(1)
    arms, targets = rng.integers(ARMS, size=BATCH), rng.random(BATCH)
    played = np.eye(ARMS, dtype=bool)[arms]

    def loss(first, second, heads, competition=0.4):
        z = sums(network, first, second, heads)
        p = expit(z[played] - competition * logsumexp(np.where(played, -np.inf, z), axis=1))
        return -np.mean(targets * np.log(p) + (1 - targets) * np.log1p(-p))

    network.competition[0], point = 0.4, weights_of(network)
    network.train(arms, targets, 0.0, 0.0, 0.0)
    for i, layer in enumerate(chain(network.heads)[1:]):
        step = 1e-7 * rng.normal(size=layer.gradient.shape)
        up, down = (loss(*point[:i], point[i] + s, *point[i + 1 :]) for s in (step, -step))
        assert np.sum(layer.gradient * step) == pytest.approx((up - down) / 2, rel=1e-4)
    assert loss(*point, 0.4 + 1e-4 * (network.competition[0] - 0.4)) < loss(*point)


def test_the_lasso_step_is_the_proximal_operator_of_each_column():
    matrix = matrices(8, 8)
    matrix[:] = before = np.random.default_rng(0).normal(size=(8, 8)) * np.linspace(0.1, 1, 8)
    shrink_columns(matrix, 1.0, np.zeros(8))
    assert matrix[:, 0] == pytest.approx(before[:, 0])  # the biases
    assert not matrix[:, 1].any()
    for old, new in zip(before.T[1:], matrix.T[1:], strict=True):
        best = minimize(lambda w, old=old: np.sum((w - old) ** 2) / 2 + np.linalg.norm(w), old)
        assert new == pytest.approx(best.x, abs=1e-3)
