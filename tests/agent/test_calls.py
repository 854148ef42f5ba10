"""Batches, threads, other libraries' scalars, and users' rules that go wrong."""

import math
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import cbgym
from cbgym.agents import EXP3, UCB, LinUCB
from cbgym.compiled import Greedy, Policy, Sampler, state

SPACES = Box(-1, 1, (2,)), Discrete(3)
RNG = np.random.default_rng(0)
CONTEXTS = RNG.uniform(-1, 1, (9, 2))
REWARDS = RNG.random(9)
MASKS = RNG.random((9, 3)) < [2, 0.5, 0.5]


@pytest.mark.parametrize("cls", [LinUCB, EXP3])
def test_a_batch_is_its_rounds_in_order(cls):
    batched, single = cls(*SPACES, seed=0), cls(*SPACES, seed=0)
    for _ in range(3):
        arms, probabilities = batched.decide(CONTEXTS, MASKS)
        choices = [single.decide(*row) for row in zip(CONTEXTS, MASKS, strict=True)]
        assert list(zip(arms, probabilities, strict=True)) == choices
        batched.update(CONTEXTS, arms, REWARDS)  # it remembers the probabilities
        for row in zip(CONTEXTS, arms, REWARDS, probabilities, strict=True):
            single.update(*row)
    expected = [single.probabilities(context) for context in CONTEXTS]
    np.testing.assert_array_equal(batched.probabilities(CONTEXTS), expected)
    np.testing.assert_array_equal(batched.scores(CONTEXTS)[4], single.scores(CONTEXTS[4]))
    assert batched.act(CONTEXTS[:1], [0, 0, 1]).tolist() == [2]


@pytest.mark.parametrize(
    ("cause", "batch"),
    [
        ("arm", (CONTEXTS[:2], [0, 3], [1, 1], [1, 1])),
        ("arm", (CONTEXTS[:2], [0.0, 1.0], [1, 1], [1, 1])),
        ("reward", (CONTEXTS[:2], [0, 1], [1, math.nan], [1, 1])),
        ("rewards", (CONTEXTS[:2], [0, 1], [1], [1, 1])),
        ("probability", (CONTEXTS[:2], [0, 1], [0, 0], [1, 0])),
        ("probability", (CONTEXTS[:2], [0, 1], [0, 0])),
        ("3 contexts", (CONTEXTS[:3], [0, 1], [0, 0], [1, 1])),
    ],
)
def test_a_bad_batch_changes_nothing(cause, batch):
    agent = EXP3(*SPACES)
    with pytest.raises(ValueError, match=cause):
        agent.update(*batch)
    assert agent.policy.updates[0] == 0


def test_threads_with_different_masks_get_their_own_arms():
    agent, interval = UCB(*SPACES), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            masks = np.eye(3, dtype=bool)
            arms = list(pool.map(lambda m: {agent.act(None, m) for _ in range(20_000)}, masks))
    finally:
        sys.setswitchinterval(interval)
    assert arms == [{0}, {1}, {2}]


def test_tensors_count_as_numbers():
    import torch

    env, agent = gym.make("BernoulliBandit-v0", means=[0, 1, 0]), UCB(*SPACES)
    env.reset(seed=0)
    assert env.step(torch.tensor(1))[1] == 1
    agent.update(torch.ones(2), torch.tensor(1), torch.tensor(0.5), torch.tensor(0.5))
    assert agent.means[1] == 0.5
    with pytest.raises(ValueError, match="arm"):
        agent.update(None, torch.tensor(1.0), 1)


def test_an_agent_with_too_few_arms_is_refused():
    def build(observation_space, action_space, seed):
        return UCB(observation_space, Discrete(2))

    with pytest.raises(ValueError, match="arms"):
        cbgym.run("BernoulliBandit-v0", [build], rounds=10, env_kwargs={"n_arms": 5})


@state
class NotANumber(Greedy):
    counts: np.ndarray

    def scores(self, x, out):
        for arm in range(len(out)):
            out[arm] = self.counts[arm] / self.counts[arm]


@state
class Half(Policy):
    total: float

    def probabilities(self, x, mask, rng, out):
        for arm in range(len(out)):
            out[arm] = self.total / len(out)


@state
class Negative(Sampler):
    arm: int

    def sample(self, mask, rng):
        return self.arm


@pytest.mark.parametrize(
    ("policy", "mask", "cause"),
    [
        (NotANumber(np.zeros(3)), None, r"scores\(\) gave NaN"),
        (NotANumber(np.ones(2)), None, "out of bounds"),
        (Half(0.5), None, r"probabilities\(\) .* do not add up to 1"),
        (Half(1.0), [1, 1, 0], r"probabilities\(\) must give 0 where mask"),
        (Negative(-1), None, r"sample\(\) gave an arm that is out of range"),
    ],
)
def test_a_users_rule_that_goes_wrong_is_named(policy, mask, cause):
    agent = UCB(*SPACES)
    agent.policy = policy
    with pytest.raises((ValueError, IndexError), match=cause):
        agent.act(None, mask)


@pytest.mark.parametrize("context", [[1, 0], [1.0, False], (1, 0), np.int8([1, 0]), [True, False]])
@pytest.mark.parametrize("reward", [1, True, np.float64(1), np.float32(1)])
def test_a_round_may_be_written_in_any_kind_of_number(context, reward):
    agent = LinUCB(*SPACES, alpha=0, intercept=False)
    agent.update(context, 2, reward, 0.5)
    assert agent.scores(context).tolist() == [0, 0, 0.5]
    assert agent.act(context, [0, 1, 1]) == 2


@pytest.mark.parametrize("context", [[1, "0"], [1, None], [1, [0]], [1, math.inf], [1, 10**400], 1])
def test_a_list_that_only_starts_with_a_number_is_refused(context):
    agent = LinUCB(*SPACES)
    with pytest.raises(ValueError, match="a context must"):
        agent.update(context, 0, 1.0)
    assert not agent.theta.any()
