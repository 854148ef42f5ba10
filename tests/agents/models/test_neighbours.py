import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor

from cbgym.agents.models import neighbours as module
from cbgym.agents.models.memory import memory
from cbgym.agents.models.perceptron import perceptron
from cbgym.agents.models.reward_summary import reward_summary

DIM = 3


@pytest.mark.parametrize(("n", "kept"), [(5, 5), (40, 40), (150, 64), (150, 20)])
def test_it_is_a_weighted_mean_of_the_nearest_rounds_that_are_kept(monkeypatch, n, kept):
    monkeypatch.setattr(module, "MOST_ROUNDS", 64)
    rng, held, rewards = np.random.default_rng(0), memory(DIM), reward_summary()
    model, network = module.neighbours(2, DIM, len(held.arms)), perceptron(2, 2 * DIM, rng)
    contexts, targets = rng.lognormal(size=(n + 1, DIM)), rng.random(n)
    rewards.ends[:], network.competition[0] = (0, 1), 1.0
    prior, out = np.array([0.3, 0.7]), np.empty(2)
    for t, arm in enumerate(rng.integers(2, size=n)):  # the two arms' rewards add up to 1
        held.add(contexts[t], arm, 1 - targets[t] if arm else targets[t])
        held.measure_if_due()
        held.keep_latest(kept if t == n - 1 else n)
        held.encode(contexts[n], network.inputs(0))
        model.predict(held, rewards, network, prior, out)

    encodings = np.empty((n + 1, 2 * DIM))
    for x, encoding in zip(contexts, encodings, strict=True):
        held.encode(x, encoding)
    squares = np.sum(network.heads.below.below.weights[:, 1 : 2 * DIM + 1] ** 2, axis=0)
    points = encodings.reshape(-1, DIM, 2).sum(axis=2) * np.sqrt(squares.reshape(DIM, 2).sum(1))
    theirs = KNeighborsRegressor(min(n, module.NEIGHBOURS), weights=lambda d: d**-4)
    theirs.fit(points[n - kept : n], targets[n - kept :])
    distances = theirs.kneighbors(points[n:])[0][0]
    weights = [np.sum((distances[0] / distances) ** 4), module.PRIOR]
    expected = np.average([theirs.predict(points[n:])[0], prior[0]], weights=weights)
    assert out == pytest.approx([expected, 1 - expected], abs=1e-4)


def test_where_arms_do_not_compete_an_arm_learns_only_from_its_own_rounds():
    held, rewards, out = memory(1), reward_summary(), np.empty(2)
    network = perceptron(2, 2, np.random.default_rng(0))
    rewards.ends[:] = 0, 1
    held.add(np.ones(1), 0, 1.0)
    module.neighbours(2, 1, 100).predict(held, rewards, network, np.array([0.2, 0.4]), out)
    assert out[0] > 0.9
    assert out[1] == pytest.approx(0.4)
