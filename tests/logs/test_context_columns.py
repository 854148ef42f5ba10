"""Which columns of a table become context."""

import numpy as np
import pandas as pd
import pytest

from cbgym import read_log
from cbgym.logs.errors import LogError


def mailing(n=6000, seed=0, n_arms=2, epsilon=1.0):
    """Age and plan come before the choice. With `epsilon` below 1, they steer the logger."""
    rng = np.random.default_rng(seed)
    age, plan = rng.uniform(20, 80, n), rng.choice(["free", "pro", "team"], n)
    greedy = ((age - 20) / 60 * n_arms).astype(int)
    arm = np.where(rng.random(n) < epsilon, rng.integers(n_arms, size=n), greedy)
    p = epsilon / n_arms + (1 - epsilon) * (arm == greedy)
    reward = rng.random(n) < age / 100 * (plan != "free")
    return pd.DataFrame({"age": age, "plan": plan, "arm": arm, "reward": 1 * reward, "p": p}), rng


@pytest.mark.parametrize("n_arms", [2, 5, 300])
def test_a_column_that_the_arm_affects_is_left_out_and_named(n_arms):
    table, rng = mailing(n_arms=n_arms)
    odd, n = table["arm"] % 2, len(table)
    visit = rng.random(n) < 0.15 + 0.25 * odd
    table["reward"] = visit & (rng.random(n) < 0.5)
    table["visit"] = np.where(visit, "yes", "no")
    table["seconds_on_page"] = visit * rng.exponential(30, n)
    table["spend"] = table["reward"] * rng.lognormal(3, 1, n)
    log = read_log(table)
    assert list(log.features) == ["age", "plan"]
    assert any(note.endswith("visit, seconds_on_page, spend") for note in log.notes)
    assert list(read_log(table, context=["visit"]).features) == ["visit"]


def test_text_that_goes_with_the_reward_is_looked_at_too(tmp_path):
    table, _ = mailing()
    table["order"] = np.where(table["reward"], "paid", None)
    table.to_csv(tmp_path / "log.csv", index=False)
    assert list(read_log(tmp_path / "log.csv").features) == ["age", "plan"]


def test_so_is_an_outcome_whose_mean_is_the_same_for_every_arm():
    table, rng = mailing()
    table["reward"] = 1 * (rng.random(6000) < np.where((table.age > 50) == table.arm, 0.7, 0.3))
    table["seconds_on_page"] = rng.normal(20 + 10 * table["reward"], 3)
    assert list(read_log(table).features) == ["age", "plan"]


@pytest.mark.parametrize("n_arms", [2, 6, 100])
@pytest.mark.parametrize("epsilon", [1, 0.2, 0.005, 0])
def test_columns_that_steer_the_logger_and_predict_the_reward_are_kept(epsilon, n_arms):
    for seed, n in enumerate([60, 600, 6000]):
        assert list(read_log(mailing(n, seed, n_arms, epsilon)[0]).features) == ["age", "plan"]


def test_with_estimated_propensities_the_user_names_the_context():
    table = mailing(300)[0].drop(columns="p")
    with pytest.raises(LogError, match=r"context=.*: age, plan"):
        read_log(table, estimate_probabilities=True)
    assert read_log(table, estimate_probabilities=True, context="age").estimated


@pytest.mark.parametrize("suffix", ["csv", "parquet", "dsjson"])
def test_a_column_that_the_arm_decides_is_a_feature_of_the_arm(tmp_path, suffix):
    table, rng = mailing(n_arms=2000)
    prices = rng.integers(1, 400, 2000) / 4
    table["item_price"], table["kind"] = prices[table["arm"]], "k" + (table["arm"] % 7).astype(str)
    log = read_log(table)
    assert list(log.features) == ["age", "plan"] and "item_price, kind" in log.notes[1]
    arm = log.arms[5]
    assert log.arm_rows.row(5) == [("item_price", prices[arm]), (f"kind=k{arm % 7}", 1)]

    short = read_log(table[table["arm"] < 10])
    short.save(tmp_path / f"log.{suffix}")
    back = read_log(tmp_path / f"log.{suffix}")
    assert back.arm_rows.row(back.played[0]) == short.arm_rows.row(short.played[0])
    assert dict(back.named.row(0)) == pytest.approx(dict(short.named.row(0)))


def test_a_price_that_changes_is_no_context_either():
    table, rng = mailing(n_arms=500)
    table["price"] = rng.uniform(5, 50, 500)[table["arm"]] * rng.uniform(0.9, 1.1, len(table))
    assert list(read_log(table).features) == ["age", "plan"]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "category", object])
def test_a_column_that_is_0_without_a_reward_is_left_out_whatever_its_type(dtype):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(500, 2)), columns=["arm", "reward"]).assign(p=0.5)
    table["basket"] = (table["reward"] * rng.integers(1, 4, 500)).astype(dtype)
    assert not read_log(table).has_context
