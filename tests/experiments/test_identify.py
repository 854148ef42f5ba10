import functools
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats
from typer.testing import CliRunner

import cbgym
from cbgym.cli import app
from cbgym.engine.glr import coin_leads
from cbgym.envs.single import BanditEnv

COINS, MEANS = "BernoulliBandit-v0", [0.3, 0.6, 0.4]
identify = functools.partial(cbgym.identify, n_jobs=1)
on_coins = functools.partial(identify, COINS, env_kwargs={"means": MEANS})


class InTurn:
    """Someone's plain class, with no `recommend`."""

    def __init__(self, observation_space, action_space, *, seed=None):
        self.n_arms, self.t = int(action_space.n), 0

    def act(self, context):
        return self.t % self.n_arms

    def update(self, context, arm, reward):
        self.t += 1


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def restated(env, seed, divergence, threshold):
    """The stopping time and the answer for `InTurn`, straight from the paper."""
    counts, sums = np.zeros((2, env.action_space.n))
    env.reset(seed=seed)
    for t in range(1, 10**6):
        arm = (t - 1) % len(counts)
        counts[arm] += 1
        sums[arm] += env.step(arm)[1]
        env.reset()
        if counts.all():
            means, a = sums / counts, (sums / counts).argmax()
            pooled = (sums[a] + sums) / (counts[a] + counts)
            evidence = counts[a] * divergence(means[a], pooled) + counts * divergence(means, pooled)
            if np.delete(evidence, a).min() > threshold(t):
                return t, a
    raise AssertionError("it never stopped")


@pytest.mark.parametrize(
    ("given", "threshold"),
    [
        ("safe", lambda t: math.log(2 * t * 2 / 0.1)),
        ("heuristic", lambda t: math.log((math.log(t) + 1) / 0.1)),
        (lambda t, delta: 0.3 / delta + t / 1000, lambda t: 3 + t / 1000),
    ],
)
@pytest.mark.parametrize(
    ("id", "arguments", "divergence"),
    [
        (COINS, {"means": MEANS}, kl),
        ("GaussianBandit-v0", {"means": [9, 7, 8], "noise_std": 2}, lambda p, q: (p - q) ** 2 / 8),
    ],
)
def test_it_stops_when_the_papers_rule_does(id, arguments, divergence, given, threshold):
    found = identify(id, InTurn, delta=0.1, seeds=2, env_kwargs=arguments, threshold=given)
    expected = [restated(gym.make(id, **arguments), s, divergence, threshold) for s in range(2)]
    assert list(zip(found.rounds["InTurn"], found.arms["InTurn"], strict=True)) == expected


@settings(max_examples=200)
@given(
    st.integers(1, 500),
    st.integers(1, 500),
    st.floats(0, 1),
    st.floats(0, 1),
    st.floats(0.001, 0.9),
)
def test_the_evidence_with_a_margin_is_the_least_over_all_alternatives(n, m, p, q, margin):
    p, q = max(p, q), min(p, q)
    least = optimize.minimize_scalar(
        lambda x: n * kl(p, x) + m * kl(q, x + margin),
        bounds=(1e-12, 1 - margin - 1e-12),
        options={"xatol": 1e-12},
    ).fun
    assert coin_leads(n, p, m, q, margin, least * 0.99 - 1e-4)
    assert not coin_leads(n, p, m, q, margin, least * 1.01 + 1e-4)


def changed(id, shift, factor, **arguments):
    return lambda: gym.wrappers.TransformReward(
        gym.make(id, **arguments), lambda r: shift + factor * r
    )


def test_compiled_and_stepped_runs_agree_at_any_location_and_scale():
    rounds = on_coins("uniform", seeds=3).rounds["uniform"]
    for shift, factor in [(0, 1), (100, 1), (-5, 1000), (0, 0.001)]:
        found = identify(changed(COINS, shift, factor, means=MEANS), "uniform", seeds=3)
        assert found.rounds["uniform"].tolist() == rounds.tolist()
    plain, moved = (
        identify(changed("GaussianBandit-v0", *change, means=[0, 1]), "uniform", seeds=3)
        for change in [(0, 1), (1e4, 0.01)]
    )
    assert plain.rounds["uniform"].tolist() == moved.rounds["uniform"].tolist()
    assert moved.correct["uniform"].all()


class Revenue(cbgym.Problem):
    """Mostly nothing, and sometimes a sale of any size. It says nothing about its rewards."""

    n_arms = 3

    def draw(self, n, stream):
        rng, chances = stream.rng("noise"), np.array([0.05, 0.05, 0.0501])
        sales = (rng.random((n, 3)) < chances) * rng.exponential(20, (n, 3))
        return cbgym.Rounds(20 * chances, noise=sales - 20 * chances)


@pytest.mark.parametrize("problem", ["coins", "gaussian", "revenue", "heavy tail"])
def test_almost_equal_arms_are_seldom_told_apart_wrongly(problem):
    env, arguments = {
        "coins": (COINS, {"means": [0.5] * 99 + [0.501]}),
        "gaussian": ("GaussianBandit-v0", {"means": [0, 0.001]}),
        "revenue": (lambda: BanditEnv(Revenue()), {}),
        "heavy tail": (
            "StochasticBandit-v0",
            {"distributions": [stats.lognorm(2), stats.norm(7.3)]},
        ),
    }[problem]
    with pytest.warns(UserWarning, match="had not stopped after 3,000 rounds"):
        found = identify(
            env, ["uniform", "track-and-stop"], seeds=40, env_kwargs=arguments, max_rounds=3000
        )
    for label, stopped in found.stopped.items():
        assert (stopped & ~found.correct[label]).mean() <= 0.05


def test_tied_best_arms_end_with_a_warning_or_stop_with_an_epsilon():
    tied = functools.partial(
        identify, COINS, "uniform", seeds=2, env_kwargs={"means": [0.7, 0.7, 0.1]}
    )
    with pytest.warns(UserWarning, match="2 of uniform.*epsilon="):
        found = tied()
    assert found.rounds["uniform"].tolist() == [100_000] * 2
    assert found.correct["uniform"].all()
    assert not found.stopped["uniform"].any()
    assert tied(epsilon=0.1).rounds["uniform"].max() < 10_000


def test_a_budget_is_spent_and_the_agent_gives_the_answer():
    class Stubborn(InTurn):
        def __init__(self, *spaces, seed=None, budget=None):
            super().__init__(*spaces)
            self.budget = budget

        def recommend(self):
            return 0 if self.t == self.budget else 1

    found = on_coins([InTurn, Stubborn, "uniform"], budget=600, seeds=4)
    summary = found.summary()
    assert summary["rounds"].tolist() == [600] * 3
    assert summary["error_rate"].tolist() == [0, 1, 0]
    assert summary["simple_regret"].tolist() == pytest.approx([0, 0.3, 0])
    assert summary["error_rate_high"]["InTurn"] == pytest.approx(1 - 0.025 ** (1 / 4))
    assert found.pulls["InTurn"].tolist() == [200] * 3


def test_sequential_halving_is_told_the_budget_unless_it_has_its_own():
    agents = {"told": "sequential-halving", "own": "sequential-halving:budget=8"}
    found = identify(COINS, agents, budget=80, seeds=1, env_kwargs={"means": [0, 0, 0, 1]})
    assert sorted(found.pulls["told"]) == [10, 10, 30, 30]
    assert sorted(found.pulls["own"]) == [1, 1, 3, 75]


def test_threads_and_fresh_instances_give_each_seed_its_own_answer():
    options = {"budget": 3000, "seeds": [4, 2, 7], "env_kwargs": {"n_arms": 2}, "n_jobs": 2}
    found = identify(COINS, "uniform", fresh_instances=True, **options)
    problems = [gym.make(COINS, n_arms=2, instance_seed=s).unwrapped.problem for s in found.seeds]
    assert found.arms["uniform"].tolist() == [problem.means.argmax() for problem in problems]


@pytest.mark.parametrize(
    ("env", "agent", "options", "message"),
    [
        ("SwitchingBandit-v0", "uniform", {}, "needs one best arm"),
        ("LinearContextual-v0", "uniform", {}, "needs one best arm"),
        ("CascadeBandit-v0", "uniform", {}, "plays one arm"),
        (COINS, "oracle", {}, "only act and update"),
        (COINS, "uniform", {"delta": 0.1, "budget": 10}, "leave out delta"),
        (COINS, "uniform", {"delta": 5}, "below 1"),
        (COINS, "uniform", {"threshold": "heuristc"}, "did you mean 'heuristic'"),
        (COINS, "uniform", {"threshold": lambda t, delta: math.nan}, "must be a finite number"),
        ("GaussianBandit-v0", "thompson", {}, "takes rewards from 0 to 1"),
    ],
)
def test_what_cannot_work_is_refused(env, agent, options, message):
    with pytest.raises(ValueError, match=message):
        identify(env, agent, **options)


def test_the_command_prints_the_summary():
    arguments = ["identify", COINS, "--set", f"means={MEANS}", "--seeds", "5", "--delta", "0.1"]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    rounds = on_coins("track-and-stop", delta=0.1, seeds=5).rounds["track-and-stop"].mean()
    assert f"track-and-stop {rounds:,.0f} " in " ".join(output.split())
