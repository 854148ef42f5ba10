"""Checks that an agent's values follow a formula, and that `act` follows those values."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.random import Generator

from cbgym.base.arguments import arm_index, number, numbers, whole
from cbgym.base.arrays import Floats
from cbgym.classroom.checks import Check, OnEnvironment
from cbgym.classroom.history import History
from cbgym.classroom.instances import draw_seed
from cbgym.classroom.student import Diagnosis, Mistake, RemoteAgent, Student
from cbgym.classroom.values import are_close, compare, show
from cbgym.spaces import ContextSpace, kind_of

Values = Sequence[Any] | Callable[..., Any]  # or a function `formula(history, **settings)`
Mistakes = Mapping[str, Values]


def _evaluate(values: Values, history: History) -> Floats:
    found = values(history, **history.settings) if callable(values) else values
    return np.asarray(found, np.float64)


def _describe(history: History) -> str:
    settings = "".join(f", {name}={show(value)}" for name, value in history.settings.items())
    form = "(arm, reward)" if history.context is None else "(context, arm, reward)"
    rounds = f"{len(history.rounds)} rounds"
    if 0 < len(history.rounds) <= 12:
        rounds = f"the rounds {form} = {show(list(history.rounds))}"
    return f"With {history.n_arms} arms{settings}, after {rounds},"


def _check_values(check: "Method | Formula", agent: RemoteAgent, history: History) -> Floats:
    """Compare the agent's values with the right ones, and return the right ones."""

    def question() -> str:
        about = "context" if history.context is None else show(history.x)
        return f"{_describe(history)} `{check.method}({about})`"

    right = _evaluate(check.expected, history)
    wrong = {text: functools.partial(_evaluate, v, history) for text, v in check.mistakes.items()}
    answer = agent.ask(check.method, history.x.astype(np.float32))
    compare(question, answer, right, wrong, check.hint)
    return right


def _check_highest(arm: int, scores: Floats) -> None:
    best = int(scores.argmax())
    if not are_close(np.where(np.arange(len(scores)) == best, scores[arm], scores), scores):
        raise Diagnosis(
            f"Your scores {show(scores)} are right, but `act` played arm {arm}. It should play the "
            f"highest score, arm {best}. Call `scores` in `act`, so that it includes the bonus."
        )


def _fits(shares: Floats, probabilities: Floats, draws: int) -> bool:
    """By Chernoff's bound, a right agent fails this less than once in 10⁸ tries."""
    q, p = (np.array([each, 1 - each]).clip(1e-300) for each in (shares, probabilities))
    return bool(draws * (q * np.log(q / p)).sum(axis=0).max() <= 21)


def _check_draws(agent: RemoteAgent, history: History, probabilities: Floats) -> None:
    shares = agent.shares(history.x, 1000)
    if not _fits(shares, probabilities, 1000):
        raise Diagnosis(
            f"Your probabilities {show(probabilities)} are right, but 1,000 calls of `act` played "
            f"the arms in shares of {show(shares)}. `act` should draw from `probabilities`, and "
            "leave all learning and counting to `update`."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class _AfterHistory(Check):
    expected: Values
    history: Sequence[tuple[Any, ...]] | Callable[[Generator], History] = ()
    context: Sequence[float] | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    mistakes: Mistakes = dataclasses.field(default_factory=dict)
    repeats: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        whole("repeats", self.repeats)
        if callable(self.history) != callable(self.expected):
            raise ValueError(f"{self.label}: history and expected must be two lists or functions")
        if callable(self.history) and self.context is not None:
            raise ValueError(f"{self.label}: give the context in the History that you draw")
        if not callable(self.history):
            self._history(np.random.default_rng(0))

    def run(self, student: Student, rng: Generator) -> str:
        for _ in range(self.repeats if callable(self.history) else 1):
            history = self._history(rng)
            self._check(self._teach(student, history, draw_seed(rng)), history)
        return ""

    def _history(self, rng: Generator) -> History:
        if callable(self.history):
            history = self.history(rng)
        else:
            history = History(len(np.asarray(self.expected)), self.history, self.context)
        sizes = [] if history.context is None else [len(numbers("context", history.context))]
        for row in history.rounds:
            if [np.size(x) for x in row[:-2]] != sizes:
                form = "(context, arm, reward)" if sizes else "(arm, reward)"
                raise ValueError(f"{self.label}: each round of history must be {form}, got {row}")
            arm_index(row[-2], history.n_arms)
            number("a reward", row[-1])
        return dataclasses.replace(history, settings={**self.settings, **history.settings})

    def _teach(self, student: Student, history: History, seed: int) -> RemoteAgent:
        blind, x = history.context is None, history.x
        contexts = np.ones((len(history.rounds), 1)) if blind else history.contexts
        reach = np.abs([x, *contexts]).max()
        space = ContextSpace(-reach, reach, len(x), "none" if blind else "context")
        agent = student.build(
            self.part, space, Discrete(history.n_arms), seed=seed, **history.settings
        )
        for context, (*_, arm, reward) in zip(contexts, history.rounds, strict=True):
            self._lead_up_to(agent, context, int(arm))
            agent.update(context, int(arm), float(reward))
        return agent

    def _lead_up_to(self, agent: RemoteAgent, context: Floats, arm: int) -> None:
        """In real play `act` comes before each `update`, and right solutions may rely on that."""
        agent.act(context)

    def _check(self, agent: RemoteAgent, history: History) -> None:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(_AfterHistory):
    """After a small history, one of the agent's methods, given the context, returns these values.

    Attributes:
        method: The method's name.
        history: A function that draws a `History` from a NumPy generator. Or a fixed list of
            rounds, each `(context, arm, reward)` or, with no context, `(arm, reward)`.
        expected: A function `formula(history, **settings)`, or for a fixed history a list, with
            an entry for each arm. Values must match to 1 part in 10,000.
        context: For a fixed history, the context to ask about, if the agent uses one.
        settings: Further arguments for the agent.
        mistakes: Known mistakes: a dict from a message to the wrong formula or the wrong values.
        repeats: How many histories to draw.
    """

    method: str

    def _check(self, agent: RemoteAgent, history: History) -> None:
        _check_values(self, agent, history)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scores(Method):
    """As `Method`, for `scores(context)`. `act` must play the highest score (any, if tied)."""

    method: str = "scores"

    def _check(self, agent: RemoteAgent, history: History) -> None:
        scores = _check_values(self, agent, history)
        for arm in np.flatnonzero(agent.shares(history.x, 20)):
            _check_highest(int(arm), scores)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Probabilities(Method):
    """As `Method`, for `probabilities(context)`. 1,000 calls of `act` must fit them."""

    method: str = "probabilities"

    def _lead_up_to(self, agent: RemoteAgent, context: Floats, arm: int) -> None:
        """An agent may also have kept the probability of the arm that it drew."""
        agent.act_until(context, arm, 300)

    def _check(self, agent: RemoteAgent, history: History) -> None:
        _check_draws(agent, history, _check_values(self, agent, history))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Choices(_AfterHistory):
    """After a small history, 5,000 calls of `act` fit the `expected` probabilities.

    It takes the arguments of `Method`, except `method`. It is for an agent that does not know its
    own probabilities, such as Thompson sampling.
    """

    def _check(self, agent: RemoteAgent, history: History) -> None:
        shares, right = agent.shares(history.x, 5000), _evaluate(self.expected, history)
        if _fits(shares, right, 5000):
            return
        found = (
            f"{_describe(history)} `act` should play the arms with the probabilities "
            f"{show(right.round(3))}. In 5,000 calls, its shares were {show(shares.round(3))}."
        )
        for cause, wrong in self.mistakes.items():
            if _fits(shares, _evaluate(wrong, history), 5000):
                raise Diagnosis(f"{found}\n{cause}")
        raise Mistake(f"{found}\n{self.hint}")


@dataclasses.dataclass(frozen=True)
class Formula(OnEnvironment):
    """The agent plays an environment, and in every round its values follow a formula.

    `act` must follow the `scores` in every round, or the `probabilities` at the end. The agent
    plays once with its default settings, and once more if `settings` are given.

    Attributes:
        expected: A function `formula(history, **settings)`, with the starter's defaults.
        method: The agent's method that must return those values.
        mistakes: Known mistakes: a dict from a message to the wrong formula.
        rounds: The length of a run.
        env: An environment's id.
        env_kwargs: Its arguments, or a function that draws them from a NumPy generator.
        settings: Further arguments for the agent, or a function that draws them.
    """

    title: str = "follows its formula in every round"
    _: dataclasses.KW_ONLY
    expected: Callable[..., Any]
    method: str = "scores"
    mistakes: Mistakes = dataclasses.field(default_factory=dict)
    rounds: int = 200

    def run(self, student: Student, rng: Generator) -> str:
        self._play(student, rng, {})
        if self.settings:
            self._play(student, rng, self.draw_settings(rng))
        return ""

    def _play(self, student: Student, rng: Generator, settings: Mapping[str, Any]) -> None:
        env, rounds = self.draw_env(rng), list[tuple[Any, ...]]()
        agent = self.build(student, env, draw_seed(rng), settings)
        blind = kind_of(env.observation_space) == "none"
        for turn in range(whole("rounds", self.rounds)):
            context = env.reset(seed=None if turn else draw_seed(rng))[0].tolist()
            history = History(agent.n_arms, tuple(rounds), None if blind else context, settings)
            values = _check_values(self, agent, history)
            if self.method == "probabilities" and turn == self.rounds - 1:
                _check_draws(agent, history, values)
            arm = agent.act(context)
            if self.method == "scores":
                _check_highest(arm, values)
            reward = float(env.step(arm)[1])
            agent.update(context, arm, reward)
            rounds.append((arm, reward) if blind else (context, arm, reward))
