import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

import cbgym
from cbgym.agents import Auto
from cbgym.agents.models import memory
from cbgym.problems.feature_maps import FeatureMap
from cbgym.spaces import HashedSpace


def regrets(env, agents, rounds, seeds=1, **arguments):
    options = {"env_kwargs": arguments, "n_jobs": 1, "progress": False}
    results = cbgym.run(env, agents, rounds=rounds, seeds=seeds, **options)
    return [results.regret[label][:, -1].mean() for label in agents]


def fresh(dim, n_arms, **arguments):
    return Auto(Box(-np.inf, np.inf, (dim,)), Discrete(n_arms), seed=0, **arguments)


def play(agent, contexts, rewards):
    arms = []
    for context, row in zip(contexts, rewards, strict=True):
        arms.append(agent.act(context))
        agent.update(context, arms[-1], row[arms[-1]])
    return np.array(arms)


def ring(rounds):
    """Contexts, and means under which arm 0 is best near the origin and arm 1 far from it."""
    contexts = np.random.default_rng(0).normal(size=(rounds, 2))
    return contexts, np.column_stack([np.full(rounds, 1.2), np.hypot(*contexts.T)])


@pytest.mark.parametrize(
    ("env", "rival", "seeds", "most"),
    [
        ("LinearContextual-v0", "linucb", 2, 2),
        ("NonlinearContextual-v0", "linucb", 1, 0.5),
        ("BernoulliBandit-v0", "thompson", 50, 1.25),
    ],
)
def test_regret_beside_the_specialist(env, rival, seeds, most):
    ours, theirs = regrets(env, ["auto", rival], 10_000, seeds)
    assert ours <= most * theirs


@pytest.mark.parametrize("name", ["segment", "kr-vs-kp"])
def test_it_beats_tuned_vowpal_wabbit(data, name):
    folder = data / "classification"
    best = json.loads((folder / "vw_best.json").read_text())[name]
    path = folder / f"{name}.csv.gz"
    label = pd.read_csv(path, nrows=0).columns[-1]
    [errors] = regrets("Classification-v0", ["auto"], best["rounds"], path=path, label=label)
    assert errors / best["rounds"] < 0.62 * best["error"]


@settings(max_examples=6)
@given(st.lists(st.integers(-60, 60), min_size=3, max_size=3), st.floats(-1e4, 1e4))
def test_units_and_offsets_do_not_matter(powers, offset):
    contexts, means = ring(200)
    rewards = means + np.random.default_rng(1).normal(0, 0.1, means.shape)
    scales = 3.0 ** np.array(powers)
    expected = play(fresh(2, 2), contexts, rewards)
    arms = play(fresh(2, 2), (contexts + offset) * scales[:2], (rewards + offset) * scales[2])
    assert np.mean(arms == expected) > 0.95


def test_competition_is_learned_and_not_assumed():
    """The arms are random, since an agent's own play says little about arms that do not pay."""
    rng = np.random.default_rng(0)
    contexts, arms = rng.normal(size=(1500, 4)), rng.integers(4, size=1500)
    one_pays, all_may = fresh(4, 4), fresh(4, 4)
    one_pays.update(contexts, arms, 1.0 * (contexts.argmax(axis=1) == arms))
    all_may.update(contexts, arms, 1.0 * (contexts[np.arange(1500), arms] > 0))
    assert (one_pays.scores([2, 1, 0, 0]) > 0.5).tolist() == [True, False, False, False]
    assert (all_may.scores([2, 2, -2, -2]) > 0.5).tolist() == [True, True, False, False]


def test_a_good_first_arm_does_not_hide_a_better_one():
    for seed in range(10):
        agent = Auto(cbgym.spaces.ContextSpace(1, 1, 1, "none"), Discrete(4), seed=seed)
        assert play(agent, np.ones((200, 1)), [[0, 1, 1.01, 2]] * 200)[-1] == 3


def test_a_feature_that_first_varies_after_the_memory_is_full_is_used(monkeypatch):
    monkeypatch.setattr(memory, "MOST_ROUNDS", 256)
    flags = np.r_[np.zeros(600, int), np.random.default_rng(0).integers(2, size=900)]
    agent = fresh(1, 2)
    arms = play(agent, 7e6 + 1e6 * flags[:, None], np.eye(2)[flags])
    assert len(agent.policy.model.memory.contexts) == 256
    assert np.mean(arms[-200:] == flags[-200:]) > 0.95


def test_outliers_in_contexts_and_rewards_leave_the_scores_finite():
    contexts, means = ring(300)
    contexts[::7] *= 1e37
    contexts[:40, 1] *= 1e-120
    means[100], means[200] = 1e38, -1e38
    agent = fresh(2, 2)
    play(agent, contexts, means)
    assert np.isfinite([agent.scores(x) for x in contexts[:20]]).all()


def test_one_arm_is_enough():
    agent = fresh(2, 1)
    contexts, means = ring(300)
    play(agent, contexts, means[:, 1:])
    assert agent.scores([1, 1]) == pytest.approx([2**0.5], abs=0.2)


def test_min_probability_is_a_floor_for_available_arms():
    agent = fresh(1, 3, min_probability=0.05)
    for arm in [0, 1, 2] * 10:
        agent.update([0.0], arm, arm)
    assert agent.probabilities([0.0]) == pytest.approx([0.05, 0.05, 0.9])
    assert agent.probabilities([0.0], [1, 1, 0]) == pytest.approx([0.05, 0.95, 0])


def test_arms_with_features_share_what_is_learned():
    space = cbgym.spaces.ContextSpace(-3, 3, 3, "arm-features")
    agent = Auto(space, Discrete(3), seed=0)
    for x in np.random.default_rng(0).uniform(-1, 1, (200, 3)):
        agent.update(x, 0, -(x[0] ** 2))
    assert agent.scores([0.9, 0.5, 0.0]) == pytest.approx([-0.81, -0.25, 0], abs=0.1)


def test_what_it_cannot_do_is_refused():
    for floor in (-0.1, 1.5, np.nan):
        with pytest.raises(ValueError, match="min_probability"):
            fresh(1, 2, min_probability=floor)
    with pytest.raises(ValueError, match="SquareCB"):
        Auto(HashedSpace(3), Discrete(3))


@pytest.mark.parametrize(
    ("env", "seeds", "most"),
    [("SwitchingBandit-v0", 10, 1.5 * 389), ("DriftingContextual-v0", 1, 2 * 1157)],
)
def test_it_follows_a_problem_that_changes(env, seeds, most):
    """The limits are multiples of the regret of sliding-window UCB and of discounted LinUCB."""
    assert regrets(env, ["auto"], 10_000, seeds)[0] <= most


@pytest.mark.parametrize("noise", ["rare clicks", "rare large amounts", "heavy tails"])
def test_noise_is_not_taken_for_a_change(noise):
    rng, n = np.random.default_rng(0), 100_000
    rewards = {
        "rare clicks": 1.0 * (rng.random(n) < 0.01),
        "rare large amounts": (rng.random(n) < 0.03) * rng.lognormal(3, 1, n),
        "heavy tails": rng.standard_t(2, n),
    }[noise]
    agent = Auto(cbgym.spaces.ContextSpace(1, 1, 1, "none"), Discrete(3), seed=0)
    agent.update(None, rng.integers(3, size=n), rewards)
    assert agent.policy.model.memory.forgotten[0] == 0


@pytest.mark.parametrize("by", ["reward", "-reward", "day,reward", "arm,reward", "age"])
def test_a_sorted_batch_teaches_as_much_as_any(by):
    rng, n = np.random.default_rng(0), 3000
    ages, arms = rng.uniform(18, 80, (n, 1)), rng.integers(2, size=n)
    rewards = 1.0 * (rng.random(n) < np.where((ages[:, 0] > 50) == arms, 0.6, 0.2))
    keys = {"reward": rewards, "-reward": -rewards, "arm": arms, "age": ages[:, 0]}
    keys["day"] = np.arange(n) // 300
    order = np.lexsort([keys[name] for name in reversed(by.split(","))])
    agent = fresh(1, 2)
    agent.fit(cbgym.Log(ages[order], arms[order], rewards[order], np.full(n, 0.5), 2))
    assert np.mean(agent.act(ages) == (ages[:, 0] > 50)) > 0.93
    assert agent.point_estimates([25.0]) == pytest.approx([0.6, 0.2], abs=0.1)


def test_a_real_change_inside_a_batch_is_followed():
    rng, n = np.random.default_rng(0), 3000
    arms, agent = rng.integers(2, size=n), fresh(1, 2)
    chances = np.where(arms == (np.arange(n) > 2400), 0.9, 0.1)
    agent.update(rng.normal(size=(n, 1)), arms, 1.0 * (rng.random(n) < chances))
    assert agent.point_estimates([0.0]) == pytest.approx([0.1, 0.9], abs=0.1)


def test_arms_that_take_turns_to_pay_cannot_lead_it_on():
    turns = np.arange(2000)[:, None]
    rewards = np.where(turns < 2, 0.5 - 1e-8 * np.arange(2), turns % 2 != np.arange(2))
    agent = Auto(cbgym.spaces.ContextSpace(1, 1, 1, "none"), Discrete(2), seed=0)
    arms = play(agent, np.ones((2000, 1)), rewards)
    assert rewards[range(2000), arms].mean() > 0.46


@pytest.mark.parametrize("when", [0, 400])
def test_one_outlier_reward_does_no_lasting_harm(when):
    contexts, means = ring(800)
    rewards = np.eye(2)[means.argmax(axis=1)]
    rewards[when] = 10_000
    arms = play(fresh(2, 2), contexts, rewards)
    assert np.mean((arms == means.argmax(axis=1))[-200:]) > 0.93


def test_it_finds_large_rewards_in_a_small_region():
    ours, uniform = regrets("Wheel-v0", ["auto", "uniform"], 4000, 2, delta=0.95)
    assert ours < 0.3 * uniform


def test_a_known_feature_map_carries_what_is_learned_to_an_arm_never_played():
    known = FeatureMap("interactions", 3, 1, [[1.0], [-1.0], [0.5]])
    agent = Auto(cbgym.spaces.ContextSpace(-1, 1, 1, feature_map=known), Discrete(3), seed=0)
    for x in np.random.default_rng(0).uniform(-1, 1, (100, 1)):
        agent.update(x, 0, x[0])
    assert agent.scores([0.8]) == pytest.approx([0.8, -0.8, 0.4], abs=0.1)


@pytest.mark.parametrize("label", ["auto", "auto-no-context"])
def test_an_agent_saved_by_the_first_release_goes_on_learning(label):
    agent = cbgym.load_agent(Path(__file__).parents[1] / f"stored/0.1.0/agents/{label}.npz")
    contexts = np.random.default_rng(0).uniform(-1, 1, (600, *agent.observation_space.shape))
    worst = int(agent.scores(contexts[0]).argmin())
    rewards = np.tile(np.eye(agent.n_arms)[worst], (600, 1))
    agent.update(
        contexts, np.arange(600) % agent.n_arms, rewards[range(600), np.arange(600) % agent.n_arms]
    )
    assert agent.act(contexts[0]) == worst


@pytest.mark.parametrize("when", [150, 700])
def test_a_saved_agent_goes_on_exactly_as_the_original(monkeypatch, tmp_path, when):
    """By round 700 the memory has been written over, and the problem has changed."""
    monkeypatch.setattr(memory, "MOST_ROUNDS", 256)
    contexts, means = ring(when + 300)
    rewards = np.eye(2)[means.argmax(axis=1) ^ (np.arange(len(means)) > 550)]
    agent = fresh(2, 2)
    play(agent, contexts[:when], rewards[:when])
    assert (agent.policy.model.memory.forgotten[0] > 0) == (when == 700)
    agent.save(tmp_path / "auto.npz")
    copy = cbgym.load_agent(tmp_path / "auto.npz")
    arms = [play(each, contexts[when:], rewards[when:]).tolist() for each in (agent, copy)]
    assert arms[0] == arms[1]
    for name in ("predictions", "estimates"):
        assert np.array_equal(*(getattr(each.policy.model, name) for each in (agent, copy)))


def test_shared_models_choose_the_best_of_the_available_arms():
    agent = Auto(cbgym.spaces.ContextSpace(-3, 3, 3, "arm-features"), Discrete(3), seed=0)
    for x in np.random.default_rng(0).uniform(-1, 1, (100, 3)):
        agent.update(x, 0, x[0])
    assert agent.act([0.9, -0.9, 0.0]) == 0
    assert agent.probabilities([0.9, 0.5, -0.5], [0, 1, 1]).tolist() == [0, 1, 0]


def test_a_context_with_uncertain_clicks_is_explored_when_most_clicks_are_certain():
    """In this seed the best arm of one context starts with failures, and the others pay 0.9."""
    results = cbgym.run("FiniteContextual-v0", ["auto"], rounds=10_000, seeds=[2], n_jobs=1)
    assert results.regret["auto"][0, -1] < 200
