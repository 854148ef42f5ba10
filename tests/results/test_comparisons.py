import numpy as np
import pytest
from scipy import stats

import cbgym


def test_pairing_finds_a_gap_that_luck_hides(made_up):
    rng = np.random.default_rng(0)
    luck = rng.normal(500, 100, 12)
    other = luck + rng.normal(3, 1, 12)
    results, right = made_up({"a": luck, "b": other}), stats.ttest_rel(other, luck)
    row = results.compare().loc["b"]
    assert stats.ttest_ind(other, luck).pvalue > 0.5
    assert (row.baseline, row.verdict) == ("a", "worse")
    assert (row.low, row.high) == pytest.approx(right.confidence_interval())
    assert row.p_value == pytest.approx(right.pvalue, rel=1e-9, abs=0)
    assert results.compare("b").verdict["a"] == "better"


def test_equal_agents_rarely_get_a_verdict(made_up):
    finals = np.random.default_rng(1).normal(100, 10, (200, 6, 8))
    tables = (made_up(dict(zip("abcdef", each, strict=True))).compare() for each in finals)
    assert np.mean([(table.verdict != "unclear").any() for table in tables]) <= 0.05


def test_twins_and_single_runs_are_unclear(made_up):
    table = made_up({"a": [1, 2, 3], "twin": [1, 2, 3], "once": [90]}).compare("a")
    assert table.verdict.tolist() == ["unclear", "unclear"]
    assert table.difference.tolist() == [0, 89]
    assert made_up({"a": [1, 2]}).compare().empty


def test_a_score_is_the_share_of_uniform_regret_avoided(made_up):
    def environment(kind, **finals):
        return made_up(finals, settings={"kind": kind})

    environments = {
        "1": environment("x", uniform=[90, 110], a=[20, 30], b=[0, 0]),
        "2": environment("x", uniform=[8, 8], a=[6, 6], b=[0]),
        "3": environment("y", uniform=[1, 1], a=[3, 3], b=[0, 0]),
    }
    scores = cbgym.StudyResults("", environments).scores()
    np.testing.assert_allclose(scores.loc[["a", "b"]], [[(0.75 + 0.25) / 2, -2], [np.nan, 1]])
