import numpy as np
import pytest
from scipy.integrate import quad_vec
from scipy.special import ndtr

from cbgym.engine.normal_argmax import normal_argmax


def chances(means, stds, mask=None):
    normals, out = normal_argmax(len(means)), np.empty(len(means))
    normals.means[:], normals.stds[:] = means, stds
    normals.probabilities(np.array(mask or [True] * len(means)), out)
    return out


@pytest.mark.parametrize("n_arms", [2, 3, 12])
@pytest.mark.parametrize("spread", [0, 1.5])
def test_the_chances_are_the_integrals(n_arms, spread):
    rng = np.random.default_rng(n_arms)
    means, stds = rng.normal(1000, 1, n_arms), rng.lognormal(0, spread, n_arms)

    def wins(z):
        beaten = ndtr(((means + z * stds)[:, None] - means) / stds)
        np.fill_diagonal(beaten, 1)
        return beaten.prod(axis=1) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    found = chances(means, stds)
    assert found == pytest.approx(quad_vec(wins, -7, 7, epsabs=1e-4)[0], abs=0.007)
    assert found.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("means", "stds", "expected"),
    [
        ([1, 1, 0], [0, 0, 0], [0.5, 0.5, 0]),
        ([np.inf, np.inf, 3], [0, 0, 1], [0.5, 0.5, 0]),
        ([0, 0, 0], [1, 0, 0], [0.5, 0.25, 0.25]),
        ([-1, -1, 0], [0, 0, 1], [0.0793, 0.0793, 0.8413]),
    ],
)
def test_arms_with_no_spread_tie(means, stds, expected):
    assert chances(means, stds) == pytest.approx(expected, abs=0.001)


def test_only_an_unavailable_arm_has_no_chance():
    found = chances([50, 0, -50], [1, 1, 1], [False, True, True])
    assert found == pytest.approx([0, 2001 / 2002, 1 / 2002])


def test_the_far_tails_of_many_arms_add_up():
    found = chances([4.0] + [0.0] * 10_000, [0.0] + [1.0] * 10_000)
    assert found[0] == pytest.approx(ndtr(4) ** 10_000, abs=0.006)
