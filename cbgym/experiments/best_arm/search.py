"""One run of `identify`: play until the stopping rule stops, or the rounds are used up."""

import dataclasses
import functools
import inspect
import math
import time
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from cbgym.agent import jit
from cbgym.agent.adapter import Adapter
from cbgym.agent.loop_owner import LoopOwner
from cbgym.agent.names import AgentFactory, name_of
from cbgym.agent.session import Session
from cbgym.base.arguments import arm_index, number
from cbgym.base.arrays import Floats
from cbgym.base.seeding import first_draw, generator
from cbgym.engine.binding import Binding
from cbgym.engine.state import compiled, unsigned
from cbgym.envs.base import base_of
from cbgym.envs.single import BanditEnv
from cbgym.envs.wrappers.feedback import feedback_holder
from cbgym.experiments import admission, wrapped
from cbgym.experiments.best_arm.stopping import StoppingRule, stopping_rule
from cbgym.experiments.best_arm.thresholds import Thresholds
from cbgym.experiments.meter import Tick
from cbgym.experiments.play import runs_compiled
from cbgym.experiments.setting import Env, Setting
from cbgym.problems.block import payout
from cbgym.problems.problem import Problem
from cbgym.problems.stream import Stream
from cbgym.results.curves import Curves

_STEPS = 1000  # rounds in Python between two looks at the table of thresholds


@dataclasses.dataclass(frozen=True, eq=False)
class Search(Setting):
    """A run's `Curves` have one checkpoint, at its end, and its answers are their metrics.

    Attributes:
        limit: The budget, or the most rounds that a run may take.
        thresholds: None for a fixed budget.
    """

    plays_in_groups = False
    limit: int = 1
    thresholds: Thresholds | None = None
    epsilon: float = 0.0

    @functools.cached_property
    def means(self) -> Floats:
        return fixed_means(self.sample)

    def check(self, factory: AgentFactory) -> bool:
        agent = admission.trial_agent(factory, self._spaces(self.sample))
        if isinstance(agent, LoopOwner) or getattr(agent, "sees", "context") != "context":
            raise ValueError(f"identify needs agents that only act and update: {name_of(factory)}")
        return super().check(factory)

    def play_agent(self, agent: Any, env: Env, seed: int, tick: Tick) -> Curves:
        problem, rule, began = base_of(env).problem, self._rule(env), time.perf_counter()
        looped = self._for_loops(agent, env) if self.may_loop(env) else None
        if runs_compiled(looped, problem):
            stopped, context = self._play_compiled(looped, problem, seed, rule, tick)
        else:
            own = BanditEnv(problem) if self.may_loop(env) else self.build(seed)
            stopped, context = self._play_steps(agent, own, seed, rule, tick)
        jit.write_back(agent)
        arm, pulls = self._answer(agent, rule, context, seed), rule.totals.counts
        means = fixed_means(env) if self.fresh_instances else self.means
        regret = means.max() - means[arm]
        correct = regret <= self.epsilon + 1e-12 * abs(means[arm])
        answers = {"rounds": pulls.sum(), "arms": arm, "stopped": stopped or not self.thresholds}
        totals = np.reshape([regret, rule.totals.sums.sum(), correct], (3, 1, 1))
        metrics = {name: np.full((1, 1), float(value)) for name, value in answers.items()}
        tables = totals[0], totals[1], totals[2], pulls[None].astype(np.int64)
        seconds = np.array([time.perf_counter() - began])
        return Curves([seed], *tables, seconds=seconds, metrics=metrics)

    def _rule(self, env: Env) -> StoppingRule:
        stated = getattr(self._spaces(env)[0], "reward_range", None)
        noise = _known_noise(env) if self.fresh_instances else self._noise
        return stopping_rule(base_of(env).problem.n_arms, stated, *noise, self.epsilon)

    @functools.cached_property
    def _noise(self) -> tuple[float, float]:
        return _known_noise(self.sample)

    def _answer(self, agent: Any, rule: StoppingRule, context: Any, seed: int) -> int:
        """The arm that a run names. With a stopping rule it is the leader; ties break at random."""
        n_arms = len(rule.means)
        if not self.thresholds and Adapter(agent, n_arms).agrees_with_act("recommend"):
            given = [context] if _takes_context(agent.recommend) else []
            return arm_index(agent.recommend(*given), n_arms)
        tied = np.flatnonzero(rule.means == rule.means.max())
        return int(tied[0] if len(tied) == 1 else generator(seed, "ties").choice(tied))

    def _between(self, start: int, stop: int) -> Floats:
        if self.thresholds:
            return self.thresholds.between(start, stop)
        return np.full(stop - start, math.inf)

    def _play_compiled(
        self, agent: Any, problem: Problem, seed: int, rule: StoppingRule, tick: Tick
    ) -> tuple[bool, Any]:
        """Whether the rule stopped, and a context."""
        stream, done, stopped = Stream(problem, first_draw(seed)), 0, False
        while done < self.limit and not stopped:
            block = stream.next_block()
            n = min(block.size, self.limit - done)
            tables = agent.block_inputs(block, n), block.means, block.scale, block.noise
            thresholds = self._between(done, done + n)
            stopped, reward = agent.call(_loop, rule, *tables, block.binary, thresholds)
            agent.check_reward(reward)
            done += n
            tick(0)  # it may cancel the run
        return stopped, block.contexts[0].copy()

    def _play_steps(
        self, agent: Any, env: Env, seed: int, rule: StoppingRule, tick: Tick
    ) -> tuple[bool, Any]:
        adapter, n_arms = Adapter(agent, len(rule.means)), len(rule.means)
        stops_after = Binding(rule).bind(_stops_after, 0, 0.0, 0.0)
        context, _ = env.reset(seed=seed)
        for done in range(0, self.limit, _STEPS):
            for threshold in self._between(done, min(done + _STEPS, self.limit)).tolist():
                arm, probability = adapter.choose(context)
                reward = env.step(arm)[1]
                adapter.update(context, arm, reward, probability)
                if not (type(arm) is int and type(reward) is float and math.isfinite(reward)):
                    arm, reward = arm_index(arm, n_arms), number("a reward", reward)
                if stops_after(arm, reward, threshold):
                    return True, context
                context, _ = env.reset()
            tick(0)
        return False, context


def fixed_means(env: Env) -> Floats:
    """The hidden means. Refuses an environment in which no single arm is the best for ever."""
    problem = base_of(env).problem
    if isinstance(env, VectorEnv) or feedback_holder(env) or problem.click_rule is not None:
        raise ValueError("identify needs a single environment that plays one arm and pays at once")
    stream = Stream(problem, generator(0, "preview"))
    blocks = [] if problem.adaptive else [stream.next_block() for _ in range(2)]
    if stream.timed or any(b.masked or (b.means != blocks[0].means[0]).any() for b in blocks):
        raise ValueError(
            f"identify needs one best arm, and in {type(problem).__name__} the means or the "
            "available arms change from round to round; measure regret with cbgym.run"
        )
    means: Floats = blocks[0].means[0]
    return means


def _known_noise(env: Env) -> tuple[float, float]:
    """The problem's σ, and a bound on its variances. A user's wrapper may have changed both.

    A sample from a heavy tail usually looks far less varied than it is. So where the class has no
    bound, the rule is told the highest true variance. The agents are not.
    """
    problem: Any = base_of(env).problem
    if wrapped.users_wrapper(env):
        return math.inf, 0.0
    variance = getattr(problem, "variance_bound", 0.0)
    if variance == math.inf:
        variance = max(arm.var() for arm in problem.distributions())
    return getattr(problem, "sigma", math.inf), float(variance) if variance < math.inf else 0.0


def _takes_context(method: Any) -> bool:
    parameters = inspect.signature(method).parameters.values()
    return any(each.name == "context" or each.default is each.empty for each in parameters)


@compiled
def _loop(
    session: Session,
    rule: StoppingRule,
    inputs: NDArray[Any],
    means: Floats,
    scale: Floats,
    noise: Floats,
    binary: bool,
    thresholds: Floats,
) -> tuple[bool, float]:
    """Whether the rule stopped, and the last reward, which may be out of the agent's range."""
    reward = 0.0
    for row in range(len(thresholds)):
        session.show(inputs, row)
        arm, probability = session.choose()
        at = row, unsigned(arm)
        reward = payout(means[at], scale[at], noise[at], binary)
        if not session.low <= reward <= session.high:
            break
        session.learn(arm, reward, probability)
        if rule.stops_after(arm, reward, thresholds[row]):
            return True, reward
    return False, reward


@compiled
def _stops_after(rule: StoppingRule, arm: int, reward: float, threshold: float) -> bool:
    return rule.stops_after(arm, reward, threshold)
