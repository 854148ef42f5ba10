"""A small form of `scripts/reproduce.py`: the same claims, from fewer seeds and rounds."""

import pytest
from matplotlib.figure import Figure
from reproduce import EXPERIMENTS

SIZES = {
    "rare_rewards": {"seeds": 200},
    "testbed": {"seeds": 600},
    "upper_bounds": {"seeds": 3, "rounds": 3000},
    "growth": {"seeds": 5, "rounds": 30_000},
    "cascades": {"seeds": 6, "slots": [2]},
    "news": {"seeds": 6, "rounds": 20_000},
    "stopping_times": {"seeds": 400},
    "error_rates": {"seeds": 4, "best": 0.7},
    "switches": {"seeds": 4},
    "worst_case": {"seeds": 1, "rounds": 200_000},
}


@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda each: each.__name__)
def test_every_claim_holds(experiment):
    claims = list(experiment(Figure(), **SIZES[experiment.__name__]))
    assert claims
    assert [claim for claim in claims if not claim.holds] == []
