import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbgym.offline import estimators

WEIGHTS, REWARDS = np.array([4.0, 0.5, 0.0]), np.array([1.0, 2.0, 5.0])
DIRECT, RESIDUALS = np.array([1.0, 2.0, 3.0]), np.array([0.5, -1.0, 7.0])


@pytest.mark.parametrize(
    ("terms", "value"),
    [
        (estimators.ips(WEIGHTS, REWARDS), 5 / 3),
        (estimators.snips(WEIGHTS, REWARDS), 5 / 4.5),
        (estimators.doubly_robust(WEIGHTS, DIRECT, RESIDUALS), 2 + 1.5 / 3),
        (estimators.switch(WEIGHTS, DIRECT, RESIDUALS, 1), 2 - 0.5 / 3),
        (estimators.shrinkage(WEIGHTS, DIRECT, RESIDUALS, 4), 2 + (0.4 - 8 / 17) / 3),
    ],
)
def test_values_match_hand_arithmetic(terms, value):
    assert terms.mean() == pytest.approx(value)


@pytest.mark.parametrize("estimator", [estimators.switch, estimators.shrinkage])
def test_thresholds_run_from_the_direct_method_to_dr(estimator):
    assert estimator(WEIGHTS, DIRECT, RESIDUALS, 1e-12).mean() == pytest.approx(2)
    assert estimator(WEIGHTS, DIRECT, RESIDUALS, np.inf).mean() == pytest.approx(2.5)


@pytest.mark.parametrize("estimator", [estimators.switch, estimators.shrinkage])
def test_tuning_shrinks_weights_only_where_the_model_is_good(estimator):
    rng = np.random.default_rng(0)
    errors = {0: [], 2: []}
    for _ in range(100):
        weights, noise = 50.0 * (rng.random(1000) < 0.02), rng.normal(size=1000)
        for bias, found in errors.items():
            rows = weights, np.full(1000, -bias), noise + bias
            tuned = estimator(*rows, estimators.tune(estimator, *rows))
            found.append([tuned.mean(), estimators.doubly_robust(*rows).mean()])
    (good, plain), (bad, safe) = (np.mean(np.square(found), axis=0) for found in errors.values())
    assert good < 0.9 * plain
    assert bad < 1.5 * safe


@given(st.lists(st.floats(1e-3, 1e6), min_size=1, max_size=30), st.floats(-5, 5))
def test_snips_returns_a_constant_reward_whatever_the_weights(weights, reward):
    weights = np.array(weights)
    assert estimators.snips(weights, np.full(len(weights), reward)).mean() == pytest.approx(reward)
    assert 1 - 1e-9 <= estimators.effective_sample_size(weights) <= len(weights) + 1e-9
