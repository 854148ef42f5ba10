import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import betainc, betaincinv

from cbgym.agents import ThompsonSampling

SHAPES = st.floats(0, 7).map(lambda power: 10**power) | st.sampled_from([1.0, 2.0])


def chances(shapes, mask=None):
    a, b = np.transpose(shapes)
    agent = ThompsonSampling(Box(0, 1), Discrete(len(a)), alpha=a, beta=b, seed=0)
    return agent.probabilities(None, mask)


@settings(max_examples=50)
@given(st.lists(st.tuples(SHAPES, SHAPES), min_size=2, max_size=6))
@example([(1.0, 1.0)] * 40 + [(990.0, 10.0)])
def test_the_chances_are_the_integrals(shapes):
    a, b = np.transpose(shapes)[..., None]
    below = betainc(a, b, np.unique(betaincinv(a, b, np.linspace(0, 1, 401))))
    middle = (below[:, 1:] + below[:, :-1]) / 2 + 1e-300
    integrals = (np.diff(below) * middle.prod(axis=0) / middle).sum(axis=1)
    assert chances(shapes) == pytest.approx(integrals, abs=0.02)


@pytest.mark.parametrize("shape", [1e-15, 0.01, 1e20])
def test_extreme_priors_are_sampled(shape):
    found = chances([(shape, shape), (9, 1), (shape, shape)], [True, False, True])
    assert found == pytest.approx([0.5, 0, 0.5], abs=0.05)


@pytest.mark.parametrize("other", [(1, 1), (1, 1000), (2.5, 1.5), (3, 50), (4, 4), (300, 4.5)])
@pytest.mark.parametrize("n_others", [29, 1000])
def test_the_far_tails_of_many_arms_add_up(other, n_others):
    level = betaincinv(*other, 0.4 ** (1 / n_others))  # all are below it 40% of the time
    found = chances([(1e10 * level, 1e10 * (1 - level))] + [other] * n_others)
    assert found[0] == pytest.approx(0.4, abs=0.02)
