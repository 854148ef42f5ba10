import numpy as np
import pytest
from scipy.optimize import minimize

from cbgym.agents.models.stacking import stacking


@pytest.mark.parametrize("costs", [np.zeros(4), np.array([0.0, 20, 0, 0])])
def test_the_weights_are_those_of_the_best_average(costs):
    rng = np.random.default_rng(0)
    targets = rng.normal(size=400)
    errors = rng.normal(size=(400, 3)) * [1, 0.5, 0.7]
    predictions = targets[:, None] + np.column_stack([errors, 3 * errors[:, 1]])
    model = stacking(costs)
    for row, target in zip(predictions, targets, strict=True):
        model.learn(row, target, 1.0, 2.0)
    best = minimize(
        lambda w: np.mean((predictions @ w - targets) ** 2) + 2 * 2.0 * costs @ w / 400,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
    )
    assert model.weights == pytest.approx(best.x, abs=0.01)
