import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from cbgym.agents import ThompsonSampling

N = 200_000
# Close means, so that every arm wins sometimes; from a vague prior to a million rounds.
ARMS = st.tuples(st.floats(-0.5, 6), st.floats(-3, 1), st.booleans())


def shapes(mean, log_count, deviations):
    count = 10**log_count
    mean = np.clip(mean + deviations * np.sqrt(mean * (1 - mean) / (count + 1)), 0.02, 0.98)
    return count * mean + 0.3, count * (1 - mean) + 0.3


def assert_wins_as_often_as_with_every_draw(a, b, mask):
    agent = ThompsonSampling(Box(0, 1), Discrete(len(a)), alpha=a, beta=b, seed=0)
    arms = agent.act(np.zeros((N, 1)), np.tile(mask, (N, 1)))
    plain = np.where(mask, np.random.default_rng(1).beta(a, b, (N, len(a))), -1).argmax(axis=1)
    assert mask[arms].all()
    wins = np.array([np.bincount(each, minlength=len(a)) for each in (arms, plain)])
    assert chi2_contingency(wins[:, wins.any(axis=0)]).pvalue > 1e-4


@settings(max_examples=25)
@given(st.floats(0.02, 0.98), st.lists(ARMS, min_size=1, max_size=18))
@example(0.9, [(3.0, 0.0, True)] + [(1.0, -2.0, True)] * 17)
def test_each_arm_wins_with_its_true_probability(mean, arms):
    a, b = np.transpose([shapes(mean, *arm[:2]) for arm in [(2.0, 0.0), *arms]])
    assert_wins_as_often_as_with_every_draw(a, b, np.array([True, *(arm[2] for arm in arms)]))


@pytest.mark.parametrize("other", [(1, 1), (1, 2), (2, 1), (1, 6), (40, 1.01), (9, 2), (0.5, 3)])
def test_so_does_an_arm_whose_density_peaks_at_an_end(other):
    a, b = np.transpose([(70, 30), other, (1, 1.001)])
    assert_wins_as_often_as_with_every_draw(a, b, np.ones(3, bool))
