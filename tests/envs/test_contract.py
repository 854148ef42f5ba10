"""The one-step contract. A problem is covered by being in the catalogue."""

import copy
import importlib
import pickle
import pkgutil
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import cbgym
from cbgym.problems.catalogue import CATALOGUE, GROUPS

IDS = [
    id
    for id in CATALOGUE
    if id not in GROUPS["Rankings"]  # test_lists.py has those
    and not getattr(pkgutil.resolve_name(gym.spec(id).kwargs["problem"]), "needs_data", False)
]


@pytest.fixture(params=IDS)
def id(request):
    return request.param


def play(env, rounds, seed=None):
    """Everything that a learner and a teacher see while the arms are played in turn."""
    seen = []
    for t in range(rounds):
        context, _ = env.reset(seed=None if t else seed)
        means = env.unwrapped.mean_rewards
        seen.append([*context, *means, env.step(t % env.action_space.n)[1]])
    return np.array(seen)


def test_both_checkers_pass_with_no_warning(id):
    importlib.import_module("matplotlib.figure")  # old versions warn while they are imported
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(id), skip_render_check=id != "LinearContextual-v0")
        check_for_sb3(gym.make(id))


def test_a_round_has_the_promised_types(id):
    env = gym.make(id)
    low, high = env.unwrapped.reward_range
    context, _ = env.reset(seed=0)
    for t in range(300):
        assert context.dtype == np.float32
        assert context in env.observation_space
        last, reward, terminated, truncated, info = env.step(t % env.action_space.n)
        assert (type(reward), terminated, truncated) == (float, True, False)
        assert low <= reward <= high
        assert set(info) <= {"unavailable"}
        assert all(type(value) is float for value in info.values())
        assert not np.shares_memory(context, last)
        context[:] = np.nan  # a learner's scribbles must not come back
        context, _ = env.reset()


def test_a_seed_restarts_the_run(id):
    env = gym.make(id)
    first = play(env, 300, seed=1)
    play(env, 7, seed=2)
    assert np.array_equal(play(env, 300, seed=1), first)


def test_copies_resume_mid_round(id):
    env = cbgym.RegretTracker(gym.make(id))
    play(env, 250, seed=0)
    env.reset()
    everyone = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    seen = [(each.step(0)[1], play(each, 50).tolist(), each.fixed_arm_regret) for each in everyone]
    assert seen[0] == seen[1] == seen[2]


def test_a_vector_copy_is_the_single_environment_of_its_seed(id):
    envs, single = cbgym.RegretTracker(gym.make_vec(id, 3)), cbgym.RegretTracker(gym.make(id))
    contexts, _ = envs.reset(seed=5)
    for t in range(300):
        context, _ = single.reset(seed=None if t else 7)
        assert np.array_equal(contexts[2], context)
        assert np.array_equal(envs.action_masks()[2], single.action_masks())
        arms = (t + np.arange(3)) % single.action_space.n
        contexts, rewards, *_, info = envs.step(arms)
        assert rewards[2] == single.step(arms[2])[1]
        assert np.array_equal(info["final_obs"][2], context)
    assert info["cumulative_regret"][2] == single.cumulative_regret
    assert envs.fixed_arm_regret[2] == pytest.approx(single.fixed_arm_regret)
    assert np.array_equal(envs.pulls[2], single.pulls)


def test_rounds_do_not_depend_on_block_size(id):
    problem = gym.make(id).unwrapped.problem

    def rounds(block_bytes):
        stream, rows = cbgym.Stream(problem, np.random.default_rng(0), block_bytes), []
        while len(rows) < 400:
            block = stream.next_block()
            rows += np.hstack([block.contexts, block.means, block.rewards()]).tolist()
        return np.array(rows[:400])

    assert np.allclose(rounds(2**18), rounds(2**13), atol=1e-6)


def test_rewards_average_to_the_hidden_means(id):
    envs = gym.make_vec(id, 40)
    n_arms, errors = envs.single_action_space.n, []
    envs.reset(seed=0)
    for t in range(min(250 * n_arms, 2500)):
        means = envs.mean_rewards[:, t % n_arms]
        errors.append(envs.step(np.full(40, t % n_arms))[1] - means)
    for arm in range(n_arms):
        own = np.ravel(errors[arm::n_arms])
        assert abs(own.mean()) <= 4.5 * own.std() / np.sqrt(len(own)) + 1e-12


def test_run_is_the_hand_written_loop(id):
    from cbgym.agents import UCB

    env = cbgym.RegretTracker(gym.make(id))
    agent, total = UCB(env.observation_space, env.action_space, seed=4), 0.0
    for t in range(400):
        context, _ = env.reset(seed=None if t else 4)
        arm = agent.act(context, env.action_masks())
        reward = env.step(arm)[1]
        agent.update(context, arm, reward)
        total += reward
    results = cbgym.run(id, ["ucb"], rounds=400, seeds=[4], regret="best-arm")
    assert results.regret["ucb"][0, -1] == env.cumulative_regret
    assert results.reward["ucb"][0, -1] == total


@pytest.mark.parametrize("id", ["BernoulliBandit-v0", "GaussianBandit-v0"])
def test_resets_keep_the_problem_and_show_nothing_of_it(id):
    env = gym.make(id)
    means = env.unwrapped.mean_rewards
    for seed in [*range(50), *[None] * 50]:
        context, info = env.reset(seed=seed)
        assert (context.tolist(), info) == ([1.0], {})
        assert np.array_equal(env.unwrapped.mean_rewards, means)
    assert not np.array_equal(gym.make(id, instance_seed=1).unwrapped.mean_rewards, means)


def test_streams_are_independent_under_one_seed():
    from cbgym.agents import Uniform

    env = gym.make("BernoulliBandit-v0", means=[0.5, 0.5])
    agent = Uniform(env.observation_space, env.action_space, seed=0)
    rounds = []
    for t in range(2000):
        arm = agent.act(env.reset(seed=None if t else 0)[0])
        rounds.append((arm, env.step(arm)[1]))
    assert abs(np.corrcoef(np.transpose(rounds))[0, 1]) < 0.08


def test_assigning_np_random_takes_effect():
    envs = [gym.make("LinearContextual-v0") for _ in range(2)]
    for seed, env in enumerate(envs):
        play(env, 5, seed)
        env.np_random = np.random.default_rng(9)
    assert np.array_equal(play(envs[0], 20), play(envs[1], 20))


@pytest.mark.parametrize("arm", [-1, 5, True, np.True_, 1.0, "1", None, [1], np.array([1])])
def test_a_bad_arm_is_refused_and_the_round_stays_open(arm):
    env = gym.make("LinearContextual-v0")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="integer from 0 to 4"):
        env.step(arm)
    assert env.step(np.array(1))[2]


def test_each_step_needs_its_reset():
    env = gym.make("LinearContextual-v0")
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset()
    env.step(0)
    with pytest.raises(ResetNeeded):
        env.step(0)


class Clocked(cbgym.Problem):
    n_arms, worst_reward = 2, -3.0

    def draw(self, n, stream):
        means = np.column_stack([stream.times(n), np.zeros(n)])
        return cbgym.Rounds(means, available=np.tile([True, False], (n, 1)))


cbgym.register("TestClocked-v0", Clocked)


def test_the_clock_moves_only_in_step():
    env = gym.make("TestClocked-v0")
    rewards = []
    for _ in range(3):
        env.reset()
        env.reset()
        rewards.append(env.step(0)[1])
    assert rewards == [0, 1, 2]


def test_an_unavailable_arm_pays_the_worst_reward_and_is_flagged():
    env = cbgym.RegretTracker(gym.make("TestClocked-v0"))
    env.reset(seed=0)
    assert env.action_masks().tolist() == [True, False]
    _, reward, _, _, info = env.step(1)
    assert (reward, info["unavailable"], info["regret"]) == (-3, 1, 3)


def test_autoreset_loses_no_round():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec("BernoulliBandit-v0", 2, means=[1, 1])
    )
    envs.reset(seed=0)
    assert sum(envs.step(np.zeros(2, int))[1].sum() for _ in range(10)) == 20
    assert envs.metadata["autoreset_mode"] is gym.vector.AutoresetMode.SAME_STEP
    for arms in ([0, 2], [-1, 0], [0.0, 1.0], [True, False], [0]):
        with pytest.raises(ValueError, match="2 integers from 0 to 1"):
            envs.step(np.array(arms))


def test_a_data_set_is_reshuffled_and_never_copied_by_wrappers():
    X = np.arange(10.0)[:, None]
    env = cbgym.RegretTracker(gym.make("Classification-v0", X=X, y=np.arange(10) % 2))
    assert env.spec.kwargs["X"] is X
    passes = play(env, 30, seed=0)[:, 0].reshape(3, 10)
    assert all(len(set(rows)) == 10 for rows in passes)
    assert not np.array_equal(passes[0], passes[1])


@pytest.mark.parametrize("id", ["Wheel-v0", "Digits-v0", "ExpertAdvice-v0", "Iris-v0"])
def test_render_shows_the_context(id):
    env = gym.make(id, render_mode="rgb_array")
    pictures = [(env.reset(seed=seed), env.render())[1] for seed in (0, 1)]
    changed = (pictures[0] != pictures[1]).any(axis=(0, 2))
    assert changed[:270].any()
    assert not changed[270:].any()


def test_render_shows_the_pulls():
    env = gym.make("BernoulliBandit-v0", render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(3)
    assert (before.shape, before.dtype) == ((400, 600, 3), np.uint8)
    assert not np.array_equal(env.render(), before)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"means": [0, 1, 2]}, "means must have shape"),
        ({"means": [0, np.nan]}, "means must be finite"),
        ({"means": [0, 2], "coins": 0.5}, "probabilities"),
        ({"means": [0, 1], "contexts": [[1]]}, "context_dim=0"),
        ({"means": [0, 1], "available": [False, False]}, "available arm"),
        ({"means": [-1, 1], "available": [True, False]}, "worst_reward"),
    ],
)
def test_a_faulty_problem_is_told_its_fault(fields, cause):
    class Faulty(cbgym.Problem):
        n_arms = 2

        def draw(self, n, stream):
            return cbgym.Rounds(**fields)

    with pytest.raises(ValueError, match=cause):
        gym.make("BernoulliBandit-v0", problem=Faulty).reset()


@pytest.mark.parametrize("seed", [2**63 - 1, 2**80, np.uint64(7)])
def test_a_vector_takes_any_seed_that_a_single_environment_does(seed):
    contexts, _ = gym.make_vec("LinearContextual-v0", 2).reset(seed=seed)
    single, _ = gym.make("LinearContextual-v0").reset(seed=int(seed) + 1)
    assert np.array_equal(contexts[1], single)


def test_sizes_may_be_narrow_numpy_integers():
    narrow, plain = (gym.make("LinearContextual-v0", n_arms=n) for n in (np.int8(100), 100))
    assert np.array_equal(narrow.unwrapped.problem.theta, plain.unwrapped.problem.theta)
