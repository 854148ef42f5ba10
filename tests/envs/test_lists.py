"""The one-step contract where an action is a list. Expected values are worked out by hand."""

import copy
import itertools
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import cbgym
from cbgym.problems.catalogue import GROUPS

NAN, IDS = np.nan, list(GROUPS["Rankings"])
CASES = [
    *((id, {}) for id in IDS),
    ("CascadeBandit-v0", {"means": [1, 1, 1]}),  # every info holds NaN
    ("SemiBandit-v0", {"n_slots": 1}),
    ("CascadeContextual-v0", {"availability": 0.3}),
    ("LinearArmFeatures-v0", {"n_slots": 2, "click_model": "cascade"}),
    ("SwitchingBandit-v0", {"examination": [0.9, 0.5]}),
    ("AdversarialBandit-v0", {"n_slots": 2}),
    ("ExpertAdvice-v0", {"n_slots": 2}),
]
every_case = pytest.mark.parametrize(("id", "arguments"), CASES)


def play(env, rounds, seed=None):
    seen, rng = [], np.random.default_rng(0)
    for t in range(rounds):
        context, _ = env.reset(seed=None if t else seed)
        _, reward, _, _, info = env.step(rng.integers(env.action_space.nvec))
        seen.append([*context, reward, *np.nan_to_num(info["rewards"], nan=-1)])
    return seen


def step(id, arms, **arguments):
    env = cbgym.RegretTracker(gym.make(id, n_slots=len(arms), **arguments))
    env.reset(seed=0)
    _, reward, _, _, info = env.step(arms)
    return reward, info


@every_case
def test_both_checkers_pass_with_no_warning(id, arguments):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(id, **arguments), skip_render_check=id != "CascadeContextual-v0")
        check_for_sb3(gym.make(id, **arguments))


@every_case
def test_a_seed_restarts_the_run_and_copies_resume_it(id, arguments):
    env = cbgym.RegretTracker(gym.make(id, **arguments))
    assert play(env, 30, seed=1) == play(env, 30, seed=1)
    everyone = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    seen = [(play(each, 30), each.realised_regret) for each in everyone]
    assert seen[0] == seen[1] == seen[2]


@every_case
def test_a_vector_copy_is_the_single_environment_of_its_seed(id, arguments):
    envs = cbgym.RegretTracker(gym.make_vec(id, 3, **arguments))
    single, total = cbgym.RegretTracker(gym.make(id, **arguments)), 0
    envs.reset(seed=5)
    envs.action_space.seed(0)
    for t in range(60):
        single.reset(seed=None if t else 7)
        assert np.array_equal(envs.action_masks()[2], single.action_masks())
        _, rewards, *_, infos = envs.step(lists := envs.action_space.sample())
        _, reward, *_, info = single.step(lists[2])
        assert rewards[2] == reward == np.nansum(info["rewards"])
        for key, value in info.items():
            np.testing.assert_array_equal(infos["final_info"][key][2], value)
        total += reward
    assert np.array_equal(envs.pulls[2], single.pulls)
    assert envs.realised_regret[2] == pytest.approx(single.realised_regret)


@pytest.mark.parametrize(
    ("id", "arms", "rewards"),
    [
        ("CascadeBandit-v0", [0, 2, 3], [0, 1, NAN]),
        ("CascadeBandit-v0", [0, 0, 1], [0, NAN, 0]),
        ("SemiBandit-v0", [2, 0, 3], [1, 0, 1]),
        ("SemiBandit-v0", [2, 2, 3], [1, NAN, 1]),
    ],
)
def test_slots_below_a_click_and_repeated_arms_are_not_seen(id, arms, rewards):
    reward, info = step(id, arms, means=[0, 0, 1, 1])
    np.testing.assert_array_equal(info["rewards"], rewards)
    assert (type(reward), reward) == (float, np.nansum(rewards))
    assert np.array_equal(info["rewards"] == info["rewards"], ~np.isnan(rewards))


@pytest.mark.parametrize(
    ("id", "arguments", "clicks", "best"),
    [
        ("CascadeBandit-v0", {}, [0.1, 0.9 * 0.5], 1 - 0.5 * 0.6),
        ("PositionBandit-v0", {"examination": [0.8, 0.5]}, [0.08, 0.25], 0.8 * 0.5 + 0.5 * 0.4),
        ("SemiBandit-v0", {}, [0.1, 0.5], 0.9),
    ],
)
def test_clicks_and_regret_follow_the_model(id, arguments, clicks, best):
    envs = cbgym.RegretTracker(gym.make_vec(id, 50, means=[0.4, 0.1, 0.5], n_slots=2, **arguments))
    envs.reset(seed=0)
    rewards = np.nan_to_num([envs.step([[1, 2]] * 50)[4]["rewards"] for _ in range(400)])
    assert rewards.mean(axis=(0, 1)) == pytest.approx(clicks, abs=0.012)
    both = 0 if id == "CascadeBandit-v0" else clicks[0] * clicks[1]  # each slot has its own coin
    assert rewards.prod(axis=2).mean() == pytest.approx(both, abs=0.005)
    assert envs.cumulative_regret == pytest.approx([400 * (best - sum(clicks))] * 50)
    assert envs.realised_regret == pytest.approx(400 * best - rewards.sum(axis=(0, 2)))
    assert envs.pulls[0].tolist() == [0, 400, 400]


@settings(max_examples=10)
@given(st.lists(st.floats(0, 1), min_size=3, max_size=4), st.sampled_from(IDS[:3]))
def test_no_list_beats_the_best(means, id):
    lists = list(itertools.product(range(len(means)), repeat=3))
    envs = cbgym.RegretTracker(gym.make_vec(id, len(lists), means=means))
    envs.reset(seed=0)
    regrets = envs.step(lists)[4]["regret"]
    assert regrets.min() == 0
    if id == "CascadeBandit-v0":
        misses = np.array([np.prod([1 - means[arm] for arm in set(arms)]) for arms in lists])
        assert regrets == pytest.approx(misses - misses.min(), abs=1e-11)


def test_an_unavailable_arm_is_never_clicked_and_is_flagged():
    env = gym.make("SemiContextual-v0", availability=0.5, bias=30, n_arms=4, n_slots=2)
    for t in range(30):
        env.reset(seed=None if t else 0)
        first, second = env.unwrapped.action_masks().reshape(2, 4)
        info = env.step([0, 1])[4]
        assert info["rewards"].tolist() == first[:2].tolist() == second[:2].tolist()
        assert info["unavailable"] == (not first[:2].all())


def test_other_rewards_become_chances():
    gaussian = gym.make("GaussianBandit-v0", means=[0, np.log(3)], n_slots=1)
    assert gaussian.unwrapped.mean_rewards == pytest.approx([0.5, 0.75])
    table = gym.make("RewardTable-v0", X=pd.DataFrame({"a": [1, 3], "b": [5, 5]}), n_slots=2)
    assert table.unwrapped.mean_rewards == pytest.approx([0.25, 1])
    assert table.unwrapped.reward_range == (0, 2)


def test_ratings_pay_for_each_liked_item():
    rows = [(user, item, 1 if item == "b" else 5) for user in range(3) for item in "abc"]
    ratings = pd.DataFrame(rows, columns=["user", "item", "rating"])
    reward, info = step("Ratings-v0", [0, 1], X=ratings)
    assert (reward, info["rewards"].tolist(), info["regret"]) == (1, [1, 0], 1)


@pytest.mark.parametrize("arms", [0, [0], [0, 1, 2], [0, 4], [-1, 0], [0.0, 1.0], [True, False]])
def test_a_bad_list_is_refused_and_the_round_stays_open(arms):
    env = gym.make("CascadeBandit-v0", n_arms=4, n_slots=2)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="2 integers from 0 to 3"):
        env.step(arms)
    assert env.step((0, 1))[2]


@pytest.mark.parametrize(
    ("id", "arguments", "cause"),
    [
        ("CascadeBandit-v0", {"n_slots": 11}, "only 10 arms"),
        ("CascadeBandit-v0", {"n_slots": 0}, "n_slots must be"),
        ("CascadeBandit-v0", {"examination": [1, 0.5]}, "examination belongs"),
        ("CascadeBandit-v0", {"click_model": "semi"}, "already has"),
        ("PositionBandit-v0", {"examination": [0.5, 1]}, "must not rise"),
        ("PositionBandit-v0", {"examination": [1, 0.5], "n_slots": 3}, "each of 3 slots"),
        ("Wheel-v0", {"click_model": "cascad"}, "did you mean 'cascade'"),
    ],
)
def test_bad_arguments_are_named(id, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(id, **arguments)


def test_lists_have_one_benchmark():
    env = cbgym.RegretTracker(gym.make("SemiBandit-v0"))
    with pytest.raises(ValueError, match="only regret against the best list"):
        _ = env.fixed_arm_regret
    with pytest.raises(ValueError, match="not defined for lists"):
        cbgym.run("SemiBandit-v0", "ucb", rounds=10, regret="fixed-arm")
