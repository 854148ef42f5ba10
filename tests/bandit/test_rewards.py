"""The default learner on rewards of any size, and on lists."""

import numpy as np
import pandas as pd
import pytest

from cbgym import load_agent
from cbgym.bandit.bandit import Bandit

BATCH = 50


def play(bandit, pay, rounds, seed=0):
    """Each arm's share in the last 500 rounds."""
    rng, users, arms = np.random.default_rng(seed), [{}] * BATCH, []
    for _ in range(rounds // BATCH):
        shares = bandit.score_offer({}, offer := bandit.offer())[0]
        arms.append(rng.choice(len(shares), BATCH, p=shares))
        bandit.learn(users, offer, arms[-1], pay(rng, arms[-1]))
    return np.bincount(np.ravel(arms)[-500:], minlength=len(offer)) / 500


def clicks(rng, arms):
    return rng.random(len(arms)) < np.take([0.1, 0.15, 0.3], arms)


@pytest.mark.parametrize("strays", [[1e4], [-1e4], [1e4, 1e30]])
@pytest.mark.parametrize("before", [0, 2000])
def test_stray_rewards_among_clicks_are_harmless(strays, before):
    bandit = Bandit(range(3), seed=0)
    if before:
        play(bandit, clicks, before)
    for reward in strays:
        bandit.update({}, 0 if reward > 0 else 2, reward)
    assert play(bandit, clicks, 2000, seed=1)[2] > 0.93


def test_a_burst_of_stray_rewards_is_forgotten():
    bandit = Bandit(range(3), seed=0)
    play(bandit, clicks, 1000)
    for _ in range(20):
        bandit.update({}, 0, 1e4)
    assert play(bandit, clicks, 6000, seed=1)[2] > 0.9


@pytest.mark.parametrize("column", ["click", "age"])
def test_a_sorted_table_teaches_as_much_as_any(column):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(18, 80, 8000), "arm": rng.integers(2, size=8000)})
    table["click"] = rng.random(8000) < np.where((table["age"] > 50) == table["arm"], 0.4, 0.1)
    table, bandit = table.sort_values(column), Bandit(range(2), seed=0)
    bandit.update(table[["age"]], table["arm"], table["click"])
    assert np.mean(bandit.decide(table[["age"]])["arm"] == (table["age"] > 50)) > 0.9


def test_a_column_of_zeros_and_ones_is_the_same_as_false_and_true():
    rng, bandit = np.random.default_rng(0), Bandit(range(2), seed=0)
    member, arms = (rng.random(4000) < 0.2) * 1, rng.integers(2, size=4000)
    clicks = rng.random(4000) < np.where(member == arms, 0.4, 0.1)
    bandit.update(pd.DataFrame({"member": member}), arms, clicks)
    users = [{"member": value} for value in (0, 1, False, True)]
    rewards = bandit.expected_rewards(users, bandit.offer())
    np.testing.assert_array_equal(rewards[:2], rewards[2:])
    np.testing.assert_allclose(rewards[:2], [[0.4, 0.1], [0.1, 0.4]], atol=0.08)


def test_rare_large_sales_beat_frequent_small_ones():
    def revenue(rng, arms):  # the means are 0.8, 1.6 and 3.3
        chance, size = np.take([0.5, 0.2, 0.1], arms), np.take([1, 5, 20], arms)
        return (rng.random(len(arms)) < chance) * size * rng.lognormal(0, 1, len(arms))

    shares = [play(Bandit(range(3)), revenue, 10_000, seed)[2] for seed in range(4)]
    assert np.mean(shares) > 0.85


def test_an_arm_that_seldom_pays_much_is_found():
    def revenue(rng, arms):  # the means are 0.5 and 4
        return (rng.random(len(arms)) < np.take([0.5, 0.02], arms)) * np.take([1, 200], arms)

    shares = [play(Bandit(range(2)), revenue, 10_000, seed)[1] for seed in range(10)]
    assert np.mean(shares) > 0.7  # in about one run of eight, the arm never pays at all


def test_an_outliers_arm_gets_a_quarter_of_the_decisions_for_a_while(tmp_path):
    bandit = Bandit(range(3), seed=0)
    play(bandit, clicks, 3000)
    bandit.update({}, 0, 1e4)
    bandit.save(tmp_path / "bandit.npz")
    bandit = load_agent(tmp_path / "bandit.npz")
    usual = 0.01 / 3
    expected = [0.99 * 0.25 + usual, usual, 0.99 * 0.75 + usual]
    assert bandit.distributions([{}] * 20, bandit.offer())[7] == pytest.approx(expected, abs=1e-3)
    assert bandit.score_offer({}, bandit.offer([2, 0]))[0] == pytest.approx([0.75, 0.25], abs=0.01)
    assert bandit.score_offer({}, bandit.offer([1, 2]))[0][1] > 0.99
    assert play(bandit, clicks, 1700, seed=1)[0] < 0.02


@pytest.mark.parametrize(("shift", "scale"), [(100, 1), (0, 100), (0, 0.01), (-1e6, 1e-3), (-1, 1)])
def test_shifts_and_scales_of_the_reward_change_little(shift, scale):
    def noisy(rng, arms):
        return shift + scale * rng.normal(arms / 4, 0.5)

    def coins(rng, arms):
        return shift + scale * clicks(rng, arms)

    assert play(Bandit(range(5)), noisy, 1500)[4] > 0.9
    assert play(Bandit(range(3)), coins, 1500)[2] > 0.9


def test_an_unlucky_start_does_not_lock_in_a_worse_arm():
    def close(rng, arms):
        return rng.random(len(arms)) < np.take([0.3, 0.4], arms)

    assert min(play(Bandit(range(2)), close, 3000, seed)[1] for seed in range(12)) > 0.5


def test_predicted_rewards_are_in_the_units_of_the_rewards():
    rng, bandit = np.random.default_rng(0), Bandit(range(3))
    played = rng.integers(3, size=3000)
    bandit.learn([{}] * 3000, bandit.offer(), played, rng.normal(100 + 10 * played, 5))
    assert bandit.expected_rewards([{}], bandit.offer())[0] == pytest.approx([100, 110, 120], abs=1)


def test_an_arm_is_not_blamed_for_its_position():
    """The better arm is mostly shown in a slot that few look at, and so has fewer clicks."""
    rng, n = np.random.default_rng(0), 8000
    better = rng.random(n) < 0.5
    position = (rng.random(n) < np.where(better, 0.9, 0.1)).astype(int)
    clicked = rng.random(n) < np.where(better, 0.3, 0.2) * np.where(position, 0.25, 1)
    users, arms = pd.DataFrame(index=range(n)), np.where(better, "better", "worse")
    told, blind = Bandit(["better", "worse"]), Bandit(["better", "worse"])
    told.update(users, arms, clicked, position=position)
    blind.update(users, arms, clicked)
    assert (
        told.score_offer({}, told.offer())[0][0]
        > 0.9
        > 0.1
        > blind.score_offer({}, blind.offer())[0][0]
    )


def test_a_list_has_different_arms_each_with_its_probability_given_the_slots_before():
    bandit, n, lists = Bandit(["a", "b", "c"], seed=0), 3000, {}
    for reward, arm in [(1, "a"), (0, "c"), (0, "b"), (1, "b")]:
        bandit.update({}, arm, reward)
    for _ in range(n):
        arms, probabilities = zip(*bandit.rank({}, 3), strict=True)
        lists.setdefault(arms, []).append(np.prod(probabilities))
    assert all(sorted(arms) == ["a", "b", "c"] for arms in lists)
    for p, *others in lists.values():
        assert abs(1 + len(others) - n * p) < 4 * np.sqrt(n * p) + 1
