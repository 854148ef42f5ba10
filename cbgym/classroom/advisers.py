"""Agents that follow a person's game, and say what they would have played."""

import math
from typing import Any

import gymnasium as gym

from cbgym.agent.adapter import Adapter
from cbgym.base.arguments import arm_index
from cbgym.base.arrays import Bools, Singles
from cbgym.envs.base import base_of
from cbgym.experiments import admission
from cbgym.experiments.run import Agents, label_agents
from cbgym.problems.problem import UNBOUNDED, Problem
from cbgym.reports.beliefs import arm_names, read_belief


def classic_agents(problem: Problem) -> dict[str, str]:
    """Two well-known agents that can play a problem, by label."""
    low, high = problem.reward_range or UNBOUNDED
    if problem.context_kind == "advice":
        return {"UCB": "ucb", "EXP4": "exp4"}
    if problem.context_dim:
        return {"UCB": "ucb", "LinUCB": "linucb"}
    if not math.isfinite(high - low):
        return {"UCB": "ucb", "Thompson sampling": "gaussian-thompson"}
    if problem.benchmark == "fixed-arm":
        return {"UCB": "ucb", "EXP3": "exp3"}
    return {"UCB": "ucb", "Thompson sampling": "thompson"}


class Advisers:
    """They learn from the person's rounds alone, so they know no more than the person does."""

    def __init__(self, env: gym.Env[Any, Any], agents: Agents, seed: int) -> None:
        problem, spaces = base_of(env).problem, (env.observation_space, env.action_space)
        self._names = arm_names(problem.arm_names, problem.n_arms)
        self._adapters: dict[str, Adapter] = {}
        for label, factory in label_agents(agents).items():
            trial = admission.trial_agent(factory, spaces)
            admission.check_rewards(trial, problem)
            adapter = Adapter(factory(*spaces, seed=seed), problem.n_arms)
            # A person's choice has no probability, which an agent such as EXP3 needs.
            learns = hasattr(trial, "update") and not adapter.needs_probability
            if learns and getattr(trial, "sees", "context") == "context":
                self._adapters[label] = adapter

    def comment(self, context: Singles, available: Bools, arm: int, reward: float) -> list[str]:
        """A line from each agent about this round. Then they learn from it."""
        lines, mask = [], None if available.all() else available
        for label, adapter in self._adapters.items():
            belief = read_belief(adapter.agent, context, adapter.n_arms, mask)
            choice = arm_index(adapter.act(context, mask), adapter.n_arms)
            too, reason = " too" * (choice == arm), belief.reason(choice, self._names)
            lines.append(f"{label} would have played {self._names[choice]}{too}. {reason}")
            adapter.update(context, arm, reward)
        return lines
