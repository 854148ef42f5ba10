"""The base of an agent that gives each arm an index, and plays the highest."""

import functools
import warnings
from typing import Any

import numpy as np

from cbgym.agent.arm_statistics import Totals, TotalsWithTest, TotalsWithVariance
from cbgym.agent.averaging_agent import AveragingAgent
from cbgym.agent.index_policy import CHUNK, IndexPolicy, MeanIndexPolicy
from cbgym.agent.learned import learned
from cbgym.agent.rewards import AnyRewards, Rewards, any_rewards
from cbgym.agent.settings import scaled
from cbgym.engine.formulas import Formula, NotCompilableError, check_compiles, find_formula
from cbgym.engine.lazy_argmax import lazy_argmax
from cbgym.engine.state import state


class IndexAgent(AveragingAgent):
    """Plays each arm once, and then the arm with the highest `index`. It ignores the context.

    Write `index`, and declare its settings in the class body. It is compiled, and runs as fast as
    the built-in UCB. It may use `math`, NumPy's functions of numbers, `self.rng`, numbers and
    arrays on `self`, and your own methods and functions. With anything else it runs as plain
    Python, and a warning says so.

    `index` is given the true mean. To make a setting follow the size of the rewards, as the
    built-in agents' defaults do, give it the default `cbgym.scaled(1.0)`.

    >>> import math
    >>> from gymnasium.spaces import Box, Discrete
    >>> class Hopeful(IndexAgent):
    ...     bonus: float = 1.0
    ...
    ...     def index(self, mean, count, t):
    ...         return mean + self.bonus / math.sqrt(count)
    >>> agent = Hopeful(Box(0, 1), Discrete(2), bonus=2)
    >>> agent.update(None, arm=0, reward=1)
    >>> agent.scores(None)
    array([ 3., inf])
    """

    policy: IndexPolicy

    def index(self, mean: float, count: float, t: float) -> float:
        """The index of an arm with `count` rewards of this mean, after t updates of all arms.

        With a fourth parameter, `variance`, it also gets the variance of the arm's rewards.

        It should not fall as t grows: most indexes then need not be computed. Once it is seen to
        fall, all are computed in every round. A rise and fall within t / 128 rounds may go unseen.
        """
        raise NotImplementedError

    def is_above(self, level: float, mean: float, count: float, t: float) -> bool:
        """Whether the index is above a level. Write it only if that is quicker than `index`."""
        return self.index(mean, count, t) > level

    def build_statistics(self) -> Totals:
        """What is remembered about each arm."""
        if type(self).index.__code__.co_argcount == 5:
            return TotalsWithVariance(*np.zeros((3, self.n_arms)))
        return (TotalsWithTest if self._has_test() else Totals)(*np.zeros((2, self.n_arms)))

    def build_rewards(self) -> Rewards:
        """How the rewards are read."""
        adaptive = any(isinstance(getattr(self, name), scaled) for name in self._settings)
        return any_rewards(self, adaptive)

    def build_policy(self) -> IndexPolicy:
        if type(self).index is IndexAgent.index:
            raise TypeError(f"{type(self).__name__} needs a method index(self, mean, count, t)")
        updates = np.zeros(1, np.int64)
        return self._with_formula(self.build_statistics(), self.build_rewards(), updates)

    def _with_formula(self, model: Totals, rewards: Rewards, updates: Any) -> IndexPolicy:
        formula, fields = self._formula(), 0
        rises: Any
        try:
            compiled = self._compiled(formula)
        except NotCompilableError as error:
            if str(error):
                name = type(self).__name__
                warnings.warn(f"{name}.index runs as plain Python, because {error}", stacklevel=2)
            compiled, fields, rises = PlainFormula(self, 1.0), 0b10, "no"
        else:
            for i, name in enumerate(formula.attributes):
                fields |= isinstance(getattr(self, name), scaled) << i
            # An array or a generator can change while an arm is idle.
            changes = any(isinstance(x, np.ndarray | np.random.Generator) for x in compiled)
            rises = "surely" if formula.is_built_in else "perhaps"
            if changes or model.forgets():
                rises = "no"
        parts = compiled, fields, lazy_argmax(self.n_arms, rises), np.zeros(1, np.int64)
        if type(model) is Totals and isinstance(rewards, AnyRewards):
            return MeanIndexPolicy(model, rewards, updates, *parts, *np.zeros((2, CHUNK + 1)))
        return IndexPolicy(model, rewards, updates, *parts)

    def _compiled(self, formula: Formula) -> Any:
        for name in formula.attributes:
            if isinstance(getattr(type(self), name, None), property | learned):
                raise NotCompilableError(f"self.{name} is a property")
            if not hasattr(self, name):  # a subclass's constructor has yet to set it
                raise NotCompilableError
        compiled = formula.state_of(self)
        if not formula.is_built_in:
            for method in ("index", "is_above")[: 1 + self._has_test()]:
                check_compiles(compiled, method)
        return compiled

    @classmethod
    @functools.cache
    def _has_test(cls) -> bool:
        """Whether the class has its own `is_above`, and no subclass has changed `index` since."""
        owner = next(base for base in cls.__mro__ if {"index", "is_above"} & vars(base).keys())
        return "is_above" in vars(owner)

    @classmethod
    @functools.cache
    def _formula(cls) -> Formula:
        return find_formula(cls, *("index", "is_above")[: 1 + cls._has_test()])

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._built and name not in self._settings and name in self._formula().attributes:
            policy = self.policy
            if isinstance(policy, IndexPolicy) and policy is self._built.get("policy"):
                self.policy = self._with_formula(policy.model, policy.rewards, policy.updates)
                self._built["policy"] = self.policy


@state
class PlainFormula:
    """Calls an agent's own methods, where they cannot be compiled."""

    agent: Any
    unit: float

    def with_units(self) -> Any:
        """The agent, or a copy in which its `scaled` settings are in the rewards' unit."""
        if self.unit == 1:
            return self.agent
        copy = object.__new__(type(self.agent))
        for name, value in vars(self.agent).items():
            vars(copy)[name] = value * self.unit if isinstance(value, scaled) else value
        return copy

    def index(self, *arguments: float) -> float:
        return float(self.with_units().index(*map(float, arguments)))
