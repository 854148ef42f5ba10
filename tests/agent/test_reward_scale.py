"""The reward scale, against the known distributions that it is given."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cbgym.agent.reward_scale import reward_scale
from cbgym.spaces import ContextSpace


def measured(rewards, prediction, stated=(-math.inf, math.inf), adaptive=True):
    scale = reward_scale(ContextSpace(0, 1, 1, reward_range=stated), adaptive)
    for reward in rewards:
        scale.observe(scale.clip(reward), prediction)
    return scale


NORMAL = np.random.default_rng(0).normal(size=2000)
CLICKS = 1.0 * (NORMAL > 2)


@pytest.mark.parametrize("stated", [None, (0, 1)])
@pytest.mark.parametrize("rewards", [CLICKS, 0 * CLICKS, [0.4, 0.6], np.tanh(NORMAL) ** 2])
def test_rewards_from_0_to_1_keep_the_textbook_scale(rewards, stated):
    scale = measured(rewards, 0.5, stated)
    assert (scale.origin(), scale.unit(), scale.fraction(0.3)) == (0, 1, 0.3)


@settings(max_examples=15)
@given(st.sampled_from([0, -7, 100]), st.sampled_from([1e-6, 0.01, 100, 1e9]), st.booleans())
def test_it_follows_the_rewards_whatever_the_space_states(shift, factor, stale):
    stated = (0, 1) if stale else (-math.inf, math.inf)
    clicks = measured(shift + factor * CLICKS, shift, stated)
    assert (clicks.origin(), clicks.unit()) == pytest.approx((shift, factor))
    normal = measured(shift + factor * NORMAL, shift, stated)
    assert (normal.noise(), normal.unit()) == pytest.approx((factor, 2 * factor), rel=0.05)
    assert abs(normal.origin() - shift) < 0.1 * factor


@pytest.mark.parametrize("position", [0, 1, 5, 200])
@pytest.mark.parametrize("outlier", [1e9, -1e4])
def test_one_outlier_is_soon_forgotten(position, outlier):
    scale = measured(np.insert(NORMAL, position, outlier), 0.0)
    assert (scale.origin(), scale.noise()) == pytest.approx((0, 1), abs=0.15)
    assert measured(np.insert(CLICKS, position, outlier), 0.0, (0, 1)).unit() == 1


@pytest.mark.parametrize("stated", [(0, 1), (-math.inf, math.inf)])
def test_an_outlier_before_the_first_click_is_clipped(stated):
    assert measured([0.0] * 100, 0.0, stated).clip(1e4) == 5
    assert measured([0.0] * 100, 0.0, stated).clip(-1e4) == -5
    assert measured([0.0] * 100 + [1e4, 1.0], 0.0, stated).clip(1e4) < 50


def test_the_second_large_purchase_is_believed():
    assert measured([0.0] * 100 + [4999.0, 0.0], 0.0).clip(7999.0) == 7999
    assert measured([0.0] * 100, 0.0, (0, 5000)).clip(4999.0) == 4999


def test_heavy_tails_keep_their_mean():
    rng, scale = np.random.default_rng(0), reward_scale(None)
    revenues, kept = rng.lognormal(3, 1.5, 20_000) * (rng.random(20_000) < 0.03), 0.0
    for revenue in revenues:
        kept += (clipped := scale.clip(revenue))
        scale.observe(clipped, 0.0)
    assert kept == pytest.approx(revenues.sum(), rel=0.03)


def test_an_explicit_setting_turns_it_off():
    scale = measured(100 + NORMAL, 0.0, adaptive=False)
    assert (scale.origin(), scale.unit(), scale.noise(), scale.clip(1e9)) == (0, 1, 1, 1e9)
