"""Rankers, by hand and in `run`."""

import functools
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete

import cbgym
from cbgym.agents import CATALOGUE, UCB, CascadeUCB

MEANS = {"means": [0.1, 0.6, 0.1, 0.5, 0.2], "n_slots": 2}
SCARCE = {"n_arms": 5, "availability": 0.5}  # often fewer arms than slots


class NoMask:
    def __init__(self, observation_space, action_space, seed=None):
        self.rng, self.outcomes = np.random.default_rng(seed), np.ones((2, action_space.n))

    def draws(self):
        return self.rng.beta(self.outcomes[1], self.outcomes[0])

    def act(self, context):
        return self.draws().argmax()

    def update(self, context, arm, reward):
        self.outcomes[int(reward), arm] += 1


class WithMask(NoMask):
    def act(self, context, mask):
        return np.where(mask, self.draws(), -1).argmax()


class OwnLists(NoMask):
    def __init__(self, observation_space, action_space, seed=None):
        super().__init__(observation_space, gym.spaces.Discrete(action_space.nvec[0]), seed)
        self.n_slots = len(action_space)

    def act(self, context):
        return np.argsort(-self.draws())[: self.n_slots]

    def update(self, context, arms, rewards):
        for arm, reward in zip(arms, rewards, strict=True):
            if not math.isnan(reward):
                super().update(context, arm, reward)


def build(name, id="CascadeBandit-v0", seed=0, **arguments):
    env = cbgym.RegretTracker(gym.make(id, **arguments))
    return CATALOGUE[name](env.observation_space, env.action_space, seed=seed), env


def play(agent, env, rounds, seed=0):
    lists = []
    for t in range(rounds):
        context, _ = env.reset(seed=None if t else seed)
        lists.append((arms := agent.act(context, env.action_masks())).tolist())
        agent.update(context, arms, env.step(arms)[4]["rewards"])
    return lists


@pytest.mark.parametrize(
    ("name", "id", "arguments"),
    [
        ("cascade-ucb", "CascadeBandit-v0", MEANS),
        ("cascade-ucb", "PositionContextual-v0", SCARCE),
        ("cascade-thompson", "SemiBandit-v0", MEANS),
        ("cascade-linucb", "CascadeContextual-v0", SCARCE),
    ],
)
def test_run_is_the_hand_written_loop_and_a_saved_ranker_resumes(name, id, arguments, tmp_path):
    agent, env = build(name, id, seed=3, **arguments)
    assert agent.is_compiled
    play(agent, env, 600, seed=3)
    curves = cbgym.run(id, [name], rounds=600, seeds=[3], env_kwargs=arguments).runs[name]
    assert curves.regret[0, -1] == env.cumulative_regret
    assert curves.optimal[0, -1] == pytest.approx(600 * env.optimal_share)
    assert np.array_equal(curves.pulls[-1], env.pulls)

    agent.save(tmp_path / "ranker")
    copies = cbgym.load_agent(tmp_path / "ranker"), pickle.loads(pickle.dumps(agent))
    assert play(copies[0], env, 100) == play(copies[1], env, 100) == play(agent, env, 100)


@pytest.mark.parametrize("availability", [1, 0.6])
def test_cascade_ucb_lists_the_highest_indexes_of_the_paper(availability):
    agent, env = build("cascade-ucb", "CascadeContextual-v0", availability=availability)
    counts, clicks = np.zeros((2, 10))
    for t in range(4000):
        context, _ = env.reset(seed=None if t else 0)
        mask = env.action_masks()[:10]
        arms = agent.act(context, mask)
        with np.errstate(all="ignore"):
            index = clicks / counts + np.sqrt(1.5 * np.log(t) / counts)
        index, size = np.where(counts > 0, index, np.inf), min(3, mask.sum())
        assert mask[arms].all()
        assert len(set(arms)) == size
        assert index[arms[:size]].tolist() == np.sort(index[mask])[::-1][:size].tolist()
        rewards = env.step(arms)[4]["rewards"]
        if t % 50 == 0:  # a list that the agent did not choose
            arms, rewards = np.array([t % 7, 8, 9]), np.array([1.0, 0, 1])
        agent.update(context, arms, rewards)
        seen = ~np.isnan(rewards)
        counts[arms[seen]] += 1
        clicks[arms[seen]] += rewards[seen]
    assert np.array_equal(agent.counts, counts)


def test_long_runs_of_many_seeds_are_the_hand_written_loop():
    """Most rounds repeat the last list, and one agent serves all seeds."""
    setting = {"means": [0.1, 0.6, 0.1, 0.5, 0.55], "n_slots": 3}
    results = cbgym.run("CascadeBandit-v0", "cascade-ucb", rounds=4000, seeds=6, env_kwargs=setting)
    agent, env = build("cascade-ucb", seed=5, **setting)
    play(agent, env, 4000, seed=5)
    assert results.regret["cascade-ucb"][5, -1] == env.cumulative_regret
    areas = cbgym.plots.plot_arms(results).collections
    assert areas[-1].get_paths()[0].vertices[:, 1].max() == pytest.approx(1)


def test_means_allow_for_position_bias():
    agent, env = build("cascade-ucb", "PositionBandit-v0", means=[0.3, 0.7], examination=[1, 0.4])
    for t in range(3000):
        context, _ = env.reset(seed=None if t else 0)
        agent.update(context, [0, 1], env.step([0, 1])[4]["rewards"])
    assert agent.counts == pytest.approx([3000, 1200], abs=3)
    assert agent.means == pytest.approx([0.3, 0.7], abs=0.05)
    assert agent.act(context).tolist() == [1, 0]


@pytest.mark.parametrize("options", [{}, {"delay": 5, "batch_size": 3}])
def test_any_agent_learns_to_rank(options):
    agents = [NoMask, WithMask, OwnLists, "cascade-ucb", "exp3"]
    results = cbgym.run(
        "CascadeBandit-v0", agents, rounds=800, seeds=1, env_kwargs=MEANS, n_jobs=1, **options
    )
    regrets = {label: regret[0, -1] for label, regret in results.regret.items()}
    at_random = 800 * 0.28  # the best list gets 0.8, and the ten pairs 0.521 on average
    assert regrets.pop("exp3") < 0.7 * at_random
    assert max(regrets.values()) < 0.3 * at_random


def test_a_vector_environment_takes_a_batch_of_lists():
    options = {"rounds": 800, "seeds": 1, "env_kwargs": MEANS, "n_envs": 4}
    curves = cbgym.run("CascadeBandit-v0", "cascade-ucb", **options).runs["cascade-ucb"]
    assert curves.regret[0, -1] < 60
    assert set(np.argsort(curves.pulls[-1])[-2:]) == {1, 3}


def test_a_log_has_a_row_for_each_slot_with_its_probability_given_the_slots_before():
    options = {"rounds": 200, "seeds": 1, "env_kwargs": MEANS, "log": True}
    results = cbgym.run("CascadeBandit-v0", "uniform", **options)
    [log] = results.logs["uniform"]
    assert log.slots.tolist() == log.positions.tolist() == [0, 1] * 200
    assert log.probabilities.tolist() == [1 / 5, 1 / 4] * 200
    assert (log.actions[::2] != log.actions[1::2]).all()
    assert log.rewards.sum() == results.reward["uniform"][0, -1]


def test_settings_and_metrics_reach_the_agent_inside():
    agent, env = build("cascade-ucb", **MEANS)
    play(agent, env, 300)
    agent.alpha = 0
    assert agent.act(None).tolist() == np.argsort(-agent.means)[:2].tolist()
    metrics = {"seen": lambda agent, env: agent.counts.sum()}
    results = cbgym.run("SemiBandit-v0", "cascade-ucb", rounds=50, seeds=1, metrics=metrics)
    assert np.array_equal(results.metrics["seen"]["cascade-ucb"][0], 3 * results.rounds)


@pytest.mark.parametrize(
    ("arms", "rewards", "cause"),
    [
        ([0, 1], 1.0, r'as in info\["rewards"\]'),
        ([0, 3], [0, 1], "2 integers from 0 to 2"),
        ([0, 1], [0, np.inf], "finite"),
        ([[0, 1], [0, 5]], [[0, 1], [0, 1]], "2 integers from 0 to 2"),
    ],
)
def test_bad_input_changes_nothing(arms, rewards, cause):
    agent = CascadeUCB(Box(0, 1), MultiDiscrete([3, 3]))
    with pytest.raises(ValueError, match=cause):
        agent.update(None, arms, rewards)
    assert not agent.counts.any()


@pytest.mark.parametrize("name", ["cascade-ucb", "linucb", "exp3"])
def test_a_batch_is_the_same_as_its_lists_one_by_one(name):
    rng, spaces = np.random.default_rng(0), (Box(0, 1, (2,)), cbgym.ListSpace(6, 3, [1, 0.6, 0.3]))
    whole, single = (CATALOGUE[name](*spaces, seed=0) for _ in range(2))
    for _ in range(5):
        contexts, masks = rng.random((20, 2)), rng.random((20, 6)) < [1, 0.7, 0.7, 0.7, 0.7, 0.7]
        assert whole.act(contexts).tolist() == [single.act(x).tolist() for x in contexts]
        arms, chances = whole.decide(contexts, np.tile(masks, 3))
        rows = [single.decide(*row) for row in zip(contexts, masks, strict=True)]
        np.testing.assert_array_equal([arms, chances], np.swapaxes(rows, 0, 1))
        rewards = rng.choice([0, 1, math.nan], (20, 3))
        whole.update(contexts, arms, rewards, chances)
        for row in zip(contexts, arms, rewards, chances, strict=True):
            single.update(*row)


def test_an_empty_batch_changes_nothing():
    ranker, none = CATALOGUE["ucb"](Box(0, 1, (2,)), MultiDiscrete([3, 3])), np.empty((0, 2))
    ranker.update(none, none.astype(int), none, none)
    assert not ranker.counts.any()


def test_a_batch_with_one_bad_context_changes_nothing():
    ranker = CATALOGUE["linucb"](Box(0, 1, (2,)), MultiDiscrete([3, 3]))
    before = ranker.scores(np.ones(2))
    with pytest.raises(ValueError, match="must be finite"):
        ranker.update(np.array([[1, 1], [1, math.nan]]), [[0, 1], [0, 1]], [[1, 1], [1, 1]])
    np.testing.assert_array_equal(ranker.scores(np.ones(2)), before)


def test_every_argument_reaches_the_agent_inside():
    class Mine(UCB):
        def __init__(self, observation_space, action_space, width, agent=None):
            super().__init__(observation_space, action_space, alpha=width)
            self.tag = agent

    ranker = Mine(Box(0, 1), cbgym.ListSpace(3, 2), 0.3, agent="x")
    assert (ranker.alpha, ranker.tag, ranker.n_slots) == (0.3, "x", 2)
    assert UCB(action_space=MultiDiscrete([3, 3]), observation_space=Box(0, 1)).n_slots == 2


def test_agents_that_cannot_rank_are_refused():
    with pytest.raises(ValueError, match=r"MultiDiscrete\(\[n_arms\] \* n_slots\)"):
        UCB(Box(0, 1), MultiDiscrete([3, 4]))
    run = functools.partial(cbgym.run, "SemiBandit-v0", rounds=10, seeds=1)
    with pytest.raises(ValueError, match="all arms' rewards"):
        run("hedge")
    with pytest.raises(ValueError, match="takes rewards from 2 to 3"):
        run("thompson:reward_range=[2,3]")
    with pytest.raises(ValueError, match="propensities"):
        run(NoMask, log=True)


def test_an_upper_bound_fills_all_slots_from_one_set_of_scores():
    ranker = cbgym.Ranker(gym.spaces.Box(0, 1, (2,)), cbgym.ListSpace(5, 3), "linucb")
    assert type(ranker.session).__name__ == "ScoreSlots"
