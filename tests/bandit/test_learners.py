"""Ordinary agents as learners, and logs."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete

import cbgym
from cbgym.agents import LinUCB
from cbgym.bandit.bandit import Bandit
from cbgym.bandit.offer import Offer
from cbgym.bandit.storage import load_agent


class Counting:
    """A user's plain class: no masks, probabilities or seed."""

    def __init__(self, observation_space, action_space):
        self.sums = np.zeros((action_space.n, observation_space.shape[0]))

    def act(self, context):
        return int(np.argmax(self.sums @ context))

    def update(self, context, arm, reward):
        self.sums[arm] += (reward - 0.5) * context


@pytest.mark.parametrize("agent", ["linucb", "bagging", "exp3"])
def test_a_table_is_scored_and_learned_as_its_rows_are(agent):
    rng, n = np.random.default_rng(0), 1500
    users = pd.DataFrame(
        {
            "shop_id": rng.integers(5, size=n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 9, n)),
            "likes": rng.choice(["tea, cake", "milk", "cake and milk", "7"], n),
        }
    )
    arms, rewards = rng.choice(["a", "b", "c"], n), 1.0 * (rng.random(n) < 0.3)
    whole, single = (Bandit(["a", "b", "c"], agent, seed=0) for _ in range(2))
    whole.update(users, arms, rewards, 1 / 3)
    for row in zip(rows := users.to_dict("records"), arms, rewards, strict=True):
        single.update(*row, 1 / 3)
    single = pickle.loads(pickle.dumps(single))
    expected = [single.score_offer(user, single.offer())[0] for user in rows]
    np.testing.assert_array_equal(whole.distributions(users, whole.offer()), expected)


def test_a_new_agents_seed_of_0_is_kept_as_it_grows():
    bandit = Bandit(agent=LinUCB(Box(-1, 1, (2,)), Discrete(2), seed=0), seed=5)
    bandit.fit(day({"leeds": "tea", "york": "coffee", "hull": "milk"}, n=30))
    assert bandit.agent.arguments["seed"] == 0


def day(best, n=900):
    """A uniform log in which each city likes one arm."""
    rng, arms = np.random.default_rng(len(best)), sorted(set(best.values()))
    cities, played = pd.Series(rng.choice(list(best), n)), rng.choice(arms, n)
    users = pd.DataFrame({"city": cities, "income": rng.normal(5e4, 1e4, n)})
    return cbgym.Log(users, played, played == cities.map(best), 1 / len(arms))


@pytest.mark.parametrize(
    "agent",
    [
        None,
        "linucb:alpha=0.5",
        LinUCB,
        functools.partial(LinUCB, alpha=0.5),
        LinUCB(Box(-1, 1, (2,)), Discrete(2), alpha=0.5),
        Counting,
    ],
)
def test_tomorrow_brings_a_new_arm_and_new_cities_and_yesterday_is_kept(agent):
    today = {"leeds": "tea", "york": "coffee"}
    tomorrow = {"hull": "juice", "bath": "tea", "ely": "coffee"}
    bandit = Bandit(agent=agent, seed=0).fit(day(today)).fit(day(tomorrow))
    users = pd.DataFrame({"city": [*today, *tomorrow], "income": 5e4})
    best = bandit.distributions(users, bandit.offer()).argmax(axis=1)
    assert [bandit.arms[arm] for arm in best] == [*today.values(), *tomorrow.values()]


def test_a_new_agent_keeps_its_settings_when_it_grows():
    bandit = Bandit(["a", "b"], LinUCB(Box(-1, 1, (2,)), Discrete(2), alpha=0.25))
    bandit.add_arms(["c"])
    assert bandit.agent.alpha == 0.25 and bandit.agent.n_arms >= 3


def test_an_agent_that_has_learned_is_kept_with_its_arms_and_encoder(tmp_path):
    log = day({"leeds": "tea", "york": "coffee"})
    agent = LinUCB(log.observation_space, log.action_space).fit(log)
    Bandit(agent=agent).save(tmp_path / "bandit.npz")
    for bandit in Bandit(agent=agent), load_agent(tmp_path / "bandit.npz"):
        assert bandit.decide({"income": 4e4, "city": "York"}) == ("coffee", 1.0)
        shares, _ = bandit.score_offer({"city": "leeds"}, Offer.of(["milk", "tea"]))
        assert shares.tolist() == [0, 1]
        assert bandit.missing({"town": "york", "income": 1}) == ["city"]
        with pytest.raises(ValueError, match="does not know the arm 'milk'"):
            bandit.add_arms(["milk"])


def test_an_agent_of_arrays_reads_listed_features_or_one_list():
    agent = LinUCB(Box(-1, 1, (2,)), Discrete(2), alpha=0)
    agent.update([1, 0], 0, 1.0)
    agent.update([0, 1], 1, 1.0)
    listed = Bandit(["a", "b"], agent, features=["x", "plan=pro"])
    assert [listed.decide(u).arm for u in ({"x": 1}, {"x": 0, "plan": "pro"})] == ["a", "b"]
    assert listed.decide({"x": False, "plan": "pro"}).arm == "b"
    assert listed.missing({"x": False}) == ["plan"]
    assert Bandit(agent=agent).decide({"x": [0, 1]}).arm == 1


@pytest.mark.parametrize(("agent", "message"), [("hedge", "every arm's"), (3, "must be a name")])
def test_what_cannot_learn_from_one_reward_is_refused(agent, message):
    with pytest.raises(ValueError, match=message):
        Bandit(["a", "b"], agent)


def test_a_log_without_the_features_of_arms_keeps_those_that_were_given():
    items = {"tea": {"kind": "leaf"}, "coffee": {"kind": "bean"}, "mint": {"kind": "leaf"}}
    bandit = Bandit(items).fit(day({"leeds": "tea", "york": "coffee"}))
    assert bandit.score_offer({"city": "leeds"}, bandit.offer(["coffee", "mint"]))[0][1] > 0.9


def test_a_logs_encoder_keeps_many_stores_only_if_they_decide_the_best_arm():
    rng, n = np.random.default_rng(0), 100_000
    stores, played = rng.integers(2000, size=n), rng.integers(3, size=n)
    users = pd.DataFrame({"store_id": stores})
    assert len(cbgym.Log(users, played, played == stores % 3, 1 / 3).encoder.names) == 2000
    assert not cbgym.Log(users, played, rng.random(n) < 1 / 3, 1 / 3).encoder.names


def test_a_forgotten_category_leaves_no_trace(tmp_path):
    bandit = Bandit(seed=0).fit(day({"leeds": "tea", "york": "coffee"}))
    bandit.forget({"city": "York"})
    bandit.save(tmp_path / "bandit.npz")
    assert b"york" not in (tmp_path / "bandit.npz").read_bytes().lower()
    york, unknown, leeds = bandit.distributions(
        [{"city": c} for c in ("york", "?", "leeds")], bandit.offer()
    )
    assert york.tolist() == unknown.tolist() != leeds.tolist()
