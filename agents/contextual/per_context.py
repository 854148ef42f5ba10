"""One bandit for each distinct context."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent, Space
from cbgym.agent.names import find_agent, name_of
from cbgym.agent.policy import Policy
from cbgym.base.arguments import keywords, require_memory, whole
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.row_index import RowIndex, row_index
from cbgym.engine.stack import arrays_of, member, stacked
from cbgym.engine.state import state
from cbgym.spaces import ContextSpace


class PerContext(Agent):
    """Runs a separate context-free bandit for each distinct context.

    It assumes nothing about how contexts relate, and so learns nothing about one from another:
    over |C| contexts, regret grows as sqrt(|C|·K·T·log T) with UCB. See Lattimore and Szepesvári
    (2020), "Bandit Algorithms", section 18.1. A round costs O(d) more than the bandit's own.

    Contexts are compared as float32. The first `max_contexts` that are learned from get a bandit
    each, and all others share one more. So on continuous contexts, which never repeat, it plays
    at random for `max_contexts` rounds and ignores the context from then on.

    Args:
        agent: The bandit: a name, or a class or factory of a compiled `cbgym.Agent`.
        max_contexts: How many contexts get a bandit of their own.
        **arguments: Passed to the bandit.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = PerContext(Box(0, 9, (1,)), Discrete(2), agent="thompson")
    >>> agent.update([7], arm=1, reward=1)
    >>> agent.scores([7]).round(2), agent.scores([8])
    (array([0.5 , 0.67]), array([0.5, 0.5]))
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        seed: int | None = None,
        agent: str | Callable[..., Agent] = "ucb",
        max_contexts: int = 4096,
        **arguments: Any,
    ) -> None:
        super().__init__(observation_space, action_space, seed=seed)
        build = find_agent(agent) if isinstance(agent, str) else agent
        if not callable(build):
            raise ValueError(f"agent must be a name or a class, such as 'ucb', got {agent!r}")
        keywords(build, arguments)
        rewards = getattr(observation_space, "reward_range", None)
        no_context = ContextSpace(0, 1, 1, "none", reward_range=rewards)
        bandit = build(no_context, action_space, seed=seed, **arguments)
        if not (isinstance(bandit, Agent) and bandit.sees == "context" and bandit.is_compiled):
            raise ValueError(
                f"PerContext needs a compiled agent that learns from the arm played, such as "
                f"'ucb' or 'thompson', and {name_of(build)} is not one"
            )
        self.reward_range, self.reward_hint = bandit.reward_range, bandit.reward_hint
        self.weighted = bandit.weighted
        count = whole("max_contexts", max_contexts)
        each = sum(array.nbytes for array in arrays_of(bandit.policy)) + 4 * self.context_dim
        require_memory(count * each, f"keeping {count:,} bandits", "lower max_contexts")
        self.policy = BanditPerContext(
            bandits=stacked(bandit.policy, count + 1),
            blank=bandit.inputs(np.ones((1, 1)))[0].astype(np.float64),
            contexts=row_index(count, self.context_dim),
        )


@state
class BanditPerContext(Policy):
    """Passes each call to the bandit of its context. A new context gets the next unused one."""

    bandits: Policy  # stacked; the last is for all contexts that came too late to get their own
    blank: Floats  # what each bandit is shown in place of the context
    contexts: RowIndex

    def scores(self, x: Floats, out: Floats) -> None:
        member(self.bandits, self.contexts.find(x)).scores(self.blank, out)

    def point_estimates(self, x: Floats, out: Floats) -> None:
        member(self.bandits, self.contexts.find(x)).point_estimates(self.blank, out)

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        member(self.bandits, self.contexts.find(x)).probabilities(self.blank, mask, rng, out)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        return member(self.bandits, self.contexts.find(x)).choose(self.blank, mask, rng, out)

    def decide(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        return member(self.bandits, self.contexts.find(x)).decide(self.blank, mask, rng, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        member(self.bandits, self.contexts.add(x)).learn(self.blank, arm, reward, probability, rng)
