"""`metrics=`, and each agent's running time."""

import functools
import time

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.figure import Figure

import cbgym
from cbgym.agents import UCB, LinUCB

ENV = "LinearContextual-v0"


class Counting:
    def __init__(self, observation_space, action_space, *, seed=None, pause=0):
        self.updates, self.pause = 0, pause

    def act(self, context):
        return np.zeros(len(context), int) if context.ndim == 2 else 0

    def update(self, context, arm, reward):
        self.updates += np.size(reward)
        time.sleep(self.pause)


def gap(agent, env):
    """It reads the agent and the current round, and uses the agent's mask and random stream."""
    agent.act(np.ones(8), mask=np.arange(5) > 2)
    return agent.scores(np.ones(8))[0] - env.unwrapped.mean_rewards[0] + env.unwrapped.clock


@pytest.mark.parametrize("make", [ENV, lambda: gym.Wrapper(gym.make(ENV))])
def test_a_metric_is_that_of_the_hand_written_loop_and_changes_nothing(make):
    env, expected = gym.make(ENV), []
    agent = LinUCB(env.observation_space, env.action_space, seed=4)
    for t in range(1, 1501):
        context, _ = env.reset(seed=4 if t == 1 else None)
        arm = agent.act(context)
        agent.update(context, arm, env.step(arm)[1])
        expected.append(agent.scores(np.ones(8))[0] - env.unwrapped.mean_rewards[0] + t)
    run = functools.partial(cbgym.run, make, [LinUCB], rounds=1500, seeds=[4])
    results = run(metrics={"gap": gap})
    assert results.metrics["gap"]["LinUCB"].tolist() == [[expected[t - 1] for t in results.rounds]]
    assert np.array_equal(results.regret["LinUCB"], run().regret["LinUCB"])


def test_rounds_between_checkpoints_stay_compiled(monkeypatch):
    monkeypatch.setattr("cbgym.experiments.setting.play_blocks", None)
    monkeypatch.setattr("cbgym.experiments.setting.play_envs", None)
    metrics = {"t": lambda agent, env: env.clock}
    results = cbgym.run("FourArmedBernoulli-v0", [UCB], rounds=9000, checkpoints=3, metrics=metrics)
    assert results.metrics["t"]["UCB"].tolist() == [[3000, 6000, 9000]] * 10


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 2, 700, 1200]),
        ({"delay": 2}, [0, 0, 698, 1198]),
        ({"n_envs": 4}, [4, 4, 700, 1200]),
    ],
)
def test_a_python_agent_is_measured_after_its_update(options, expected):
    metrics, points = {"n": lambda agent, env: agent.updates}, [1, 2, 700]
    results = cbgym.run(
        ENV, [Counting], rounds=1200, seeds=1, checkpoints=points, metrics=metrics, **options
    )
    assert results.metrics["n"]["Counting"].tolist() == [expected]


def test_a_metric_may_read_the_users_tracker():
    def make():
        return cbgym.RegretTracker(gym.make(ENV))

    results = cbgym.run(make, [Counting], rounds=9, metrics={"r": lambda _, e: e.cumulative_regret})
    assert np.array_equal(results.metrics["r"]["Counting"], results.regret["Counting"])


def test_metrics_and_times_reach_tables_plots_and_files(tmp_path):
    agents = {"quick": Counting, "slow": functools.partial(Counting, pause=0.01)}
    metrics = {"pause": lambda agent, env: agent.pause, "none": lambda agent, env: None}
    cbgym.run(ENV, agents, rounds=3, seeds=2, metrics=metrics).save(tmp_path)
    results = cbgym.load_results(tmp_path)
    assert results.summary()["pause_high"].tolist() == [0, 0.01]
    assert results.seconds["slow"].min() >= 0.03
    assert results.compare("quick", metric="pause").verdict["slow"] == "worse"
    assert results.compare(metric="pause", higher_is_better=True).baseline["quick"] == "slow"
    assert results.compare(metric="none").verdict.tolist() == ["unclear"]
    ax = cbgym.plots.plot_metric(results, "pause", Figure().subplots())
    assert [line.get_ydata()[-1] for line in ax.lines] == [0, 0.01]
    assert "<th>pause</th>" in results._repr_html_()


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        ([len], "functions by name"),
        ({"regret": min}, "already have a column 'regret'"),
        ({"means": lambda agent, env: env.mean_rewards}, "'means' must give one number"),
        ({"bad": lambda agent, env: int("x")}, "raised by the metric 'bad'"),
    ],
)
def test_a_bad_metric_is_named(metrics, cause):
    with pytest.raises(ValueError, match=cause):
        cbgym.run(ENV, [Counting], rounds=3, metrics=metrics)
