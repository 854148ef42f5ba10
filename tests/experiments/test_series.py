"""The runner's shortcuts for many seeds and for late rewards give the plain results."""

import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbgym
from cbgym.agents import UCB, LinUCB, ThompsonSampling, Uniform
from cbgym.base.seed_batch import SeedBatch, seed_sequence
from cbgym.experiments import group_plan, series
from cbgym.experiments.workers import pools

COINS, LINEAR = "BernoulliBandit-v0", "LinearContextual-v0"
SEEDS = [3, 0, 2**40, 2**70, *range(10, 20)]
MORE_SEEDS = [2**63, *range(40)]  # after the first, a full table of copies and a part of one


@pytest.fixture
def groups(monkeypatch):
    """The sizes of the groups that were played, however slow this machine is."""
    sizes, play = [], series._Series._play_group

    def noted(self, plan, way, size, start):
        curves = play(self, plan, way, size, start)
        sizes.append(size if way is group_plan.play_in_turn else ("side by side", size))
        return curves

    monkeypatch.setattr(group_plan, "_GROUP_SECONDS", 1e4)
    monkeypatch.setattr(group_plan, "_GROUP_BYTES", 2**30)
    monkeypatch.setattr(series._Series, "_play_group", noted)
    return sizes


@pytest.fixture
def side_by_side(monkeypatch, groups):
    """The same, where a few seeds count as many, and play side by side if the agent allows it."""
    monkeypatch.setattr(group_plan, "_MANY_SEEDS", 5)
    return groups


def assert_same_as_alone(env, agent, seeds=SEEDS, **options):
    together = cbgym.run(env, {"": agent}, seeds=seeds, n_jobs=1, **options).runs[""]
    alone = [cbgym.run(env, {"": agent}, seeds=[seed], **options).runs[""] for seed in seeds]
    assert together.seeds == seeds
    for table in ("regret", "reward", "optimal"):
        assert np.array_equal(getattr(together, table), [getattr(c, table)[0] for c in alone])
    assert np.array_equal(together.pulls, sum(curves.pulls for curves in alone))


@pytest.mark.parametrize(
    ("env", "agent", "options"),
    [
        (COINS, UCB, {}),
        (COINS, ThompsonSampling, {"fresh_instances": True, "realised": True}),
        ("GaussianBandit-v0", UCB, {"fresh_instances": True, "env_kwargs": {"noise_std": None}}),
        ("SwitchingBandit-v0", UCB, {"regret": "fixed-arm"}),
        (LINEAR, LinUCB, {"fresh_instances": True}),
        (LINEAR, Uniform, {"env_kwargs": {"availability": 0.5, "context_dim": 30}}),
    ],
)
def test_seeds_in_a_group_play_as_they_do_alone(groups, env, agent, options):
    assert_same_as_alone(env, agent, rounds=2100, **options)
    assert groups == [len(SEEDS) - 1]


class Rounded(cbgym.IndexAgent):
    """Many arms tie in most rounds."""

    def index(self, mean, count, t):
        return math.floor(4 * mean) + math.floor(math.sqrt(t / count))


@pytest.mark.parametrize(
    ("env", "agent", "options"),
    [
        (COINS, "ucb:alpha=1", {}),
        (COINS, "ucb", {"fresh_instances": True, "env_kwargs": {"n_arms": 31}}),
        (COINS, "ucb-tuned", {"env_kwargs": {"means": [0.0, 1.0, 1.0]}}),
        (COINS, Rounded, {}),
        ("GaussianBandit-v0", "ucb", {"fresh_instances": True, "realised": True}),
        ("SwitchingBandit-v0", "moss", {}),
    ],
)
def test_copies_side_by_side_play_as_they_do_alone(side_by_side, env, agent, options):
    assert_same_as_alone(env, agent, MORE_SEEDS, rounds=330, **options)
    assert side_by_side == [("side by side", 40)]


def test_an_index_that_falls_is_not_played_side_by_side(side_by_side):
    class Spiky(cbgym.IndexAgent):
        def index(self, mean, count, t):
            return mean + math.sqrt(2 * math.log(t) / count) + (t == 999) * 1000 / count

    assert_same_as_alone(COINS, Spiky, MORE_SEEDS, rounds=1100, env_kwargs={"means": [0.1, 0.9]})
    assert side_by_side == [39]


@pytest.mark.parametrize(
    ("agent", "availability", "group"),
    [(LinUCB, 1, 40), (UCB, 1, ("side by side", 40)), (UCB, 0.5, 39)],
)
def test_rounds_drawn_together_are_those_drawn_alone(side_by_side, agent, availability, group):
    options = {"rounds": 130, "env_kwargs": {"availability": availability}}
    assert_same_as_alone(LINEAR, agent, MORE_SEEDS, **options)
    assert side_by_side == [group]


@pytest.mark.parametrize(
    "coins",
    [
        lambda n, stream: (stream.coins(n) + stream.coins(n)) % 1,
        lambda n, stream: (stream.coins(n) + stream.rng("noise").random(n)) % 1,
        lambda n, stream: stream.coins(n, "a" if stream.rng("pick").random() < 0.5 else "b"),
    ],
)
def test_a_problem_may_use_its_stream_in_any_way(side_by_side, coins):
    class Odd(cbgym.Problem):
        n_arms = 2

        def draw(self, n, stream):
            return cbgym.Rounds([0.4, 0.6], coins=coins(n, stream))

    make = functools.partial(cbgym.envs.single.BanditEnv, Odd)
    assert_same_as_alone(make, Uniform, MORE_SEEDS, rounds=130)
    assert side_by_side == [39]  # after the one that failed to share its draws


def test_copies_that_meet_an_early_outlier_play_as_they_do_alone(side_by_side):
    class Outliers(cbgym.Problem):
        n_arms = 3

        def draw(self, n, stream):
            sizes = np.where(stream.coins(n) < 0.05, 1e5, 1)
            return cbgym.Rounds([0, 1, 2], noise=sizes * stream.rng("noise").normal(size=n))

    make = functools.partial(cbgym.envs.single.BanditEnv, Outliers)
    assert_same_as_alone(make, UCB, MORE_SEEDS, rounds=130)


@pytest.mark.parametrize(
    "env_kwargs", [{"availability": 0.5}, {"feature_map": "interactions"}, {"render_mode": None}]
)
def test_instances_that_cannot_be_grouped_play_alone(groups, env_kwargs):
    assert_same_as_alone(LINEAR, Uniform, rounds=30, fresh_instances=True, env_kwargs=env_kwargs)
    assert groups == []


def test_a_restarted_agent_plays_as_a_new_one(monkeypatch):
    monkeypatch.setattr(group_plan, "_GROUP_SECONDS", 0)
    assert_same_as_alone(LINEAR, LinUCB, rounds=300)
    assert_same_as_alone(LINEAR, LinUCB, rounds=300, delay=7)


def test_a_factory_that_reads_the_seed_is_called_for_each(groups):
    def factory(*spaces, seed):
        return UCB(*spaces, seed=seed, alpha=seed % 3)

    assert_same_as_alone(COINS, factory, rounds=100)


def test_a_bad_draw_in_a_group_gives_its_own_error(groups):
    class Broken(cbgym.Problem):
        n_arms, draws = 2, 0

        def draw(self, n, stream):
            Broken.draws += 1
            return cbgym.Rounds([0.5, 0.5 if Broken.draws < 5 else 2], coins=stream.coins(n))

    make = functools.partial(cbgym.envs.single.BanditEnv, Broken)
    with pytest.raises(ValueError, match=r"Broken\.draw: with coins, means are probabilities"):
        cbgym.run(make, [UCB], rounds=10, seeds=20, n_jobs=1)


@settings(max_examples=20)
@given(st.integers(0, 2**66), st.lists(st.integers(0, 2**32 - 1), max_size=2))
def test_seeds_hashed_together_are_numpys(seed, key):
    with SeedBatch([1, seed]).in_use():
        ours = seed_sequence(seed, *key)
    numpys = np.random.SeedSequence(seed, spawn_key=key)
    for kind in (np.random.SFC64, np.random.PCG64, np.random.MT19937):
        assert np.array_equal(kind(ours).random_raw(3), kind(numpys).random_raw(3))
    assert ours.spawn(2)[1].spawn_key == numpys.spawn(2)[1].spawn_key


def mostly_soon(rng):
    return rng.choice([0, 0.5, 3, 40, 900, np.inf])


@pytest.mark.parametrize(
    ("id", "cls", "rounds"),
    [
        (LINEAR, LinUCB, 9000),
        ("PositionContextual-v0", LinUCB, 1300),
        ("CascadeBandit-v0", UCB, 1300),
    ],
)
@pytest.mark.parametrize(
    ("delay", "batch_size"),
    [
        (10, 1),
        (0, 100),
        (13, 7),
        (3, 50),
        (1100, 1),
        (10**12, 10**12),
        (mostly_soon, 1),
        (mostly_soon, 7),
    ],
)
def test_late_rewards_in_the_compiled_loop_are_those_of_the_wrappers(
    id, cls, rounds, delay, batch_size
):
    tracker = cbgym.RegretTracker(gym.make(id))
    env = cbgym.BatchedFeedback(cbgym.DelayedFeedback(tracker, delay), batch_size)
    agent = cls(env.observation_space, env.action_space, seed=4)
    for t in range(rounds):
        env.step(agent.act(context := env.reset(seed=None if t else 4)[0]))
        for late in env.feedback:
            agent.update(late.context, late.arm, late.reward)
    options = {"delay": delay, "batch_size": batch_size}
    metrics = {"score": lambda agent, env: agent.scores(context)[0]}
    results = cbgym.run(id, {"": cls}, rounds=rounds, seeds=[4], metrics=metrics, **options)
    assert results.regret[""][0, -1] == pytest.approx(tracker.cumulative_regret, rel=1e-12)
    assert results.metrics["score"][""][0, -1] == agent.scores(context)[0]


def test_compiling_is_not_taken_for_slow_runs_that_need_other_processes(monkeypatch):
    class NotYetCompiled(cbgym.IndexAgent):
        def index(self, mean, count, t):
            return mean + 3 / count

    monkeypatch.setattr(pools.Processes, "submit", lambda *_: pytest.fail("it began a process"))
    results = cbgym.run(COINS, {"": NotYetCompiled}, rounds=20, seeds=5000)
    assert results.runs[""].seeds == list(range(5000))


def test_playing_in_turn_is_tried_on_few_seeds(groups):
    cbgym.run(COINS, ["ucb"], rounds=50, seeds=1000, n_jobs=1)
    assert groups[:4] == [("side by side", 256)] * 2 + [group_plan.COLUMNS] * 2
