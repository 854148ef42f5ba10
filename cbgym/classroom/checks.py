"""What every check has; the check of an agent's methods; and a teacher's own check."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
from numpy.random import Generator

from cbgym.base.arguments import number
from cbgym.classroom.instances import Arguments, draw_arguments, draw_seed
from cbgym.classroom.student import Diagnosis, Mistake, RemoteAgent, Student
from cbgym.envs.registry import find_spec


@dataclasses.dataclass(frozen=True)
class Check(ABC):
    """One line of a grade.

    Attributes:
        part: The name of the student's class or function.
        title: What it should do, such as `"tries every arm first"`.
        points: What the check is worth.
        hint: What a student who fails it is told.
    """

    part: str
    title: str
    _: dataclasses.KW_ONLY
    points: float = 1
    hint: str = ""

    def __post_init__(self) -> None:
        if not self.part.isidentifier():
            raise ValueError(f"a check starts with a class's or function's name: {self.part!r}")
        number("points", self.points, low=0)

    @property
    def label(self) -> str:
        """The part and the title."""
        return f"{self.part} {self.title}"

    @abstractmethod
    def run(self, student: Student, rng: Generator) -> str:
        """Return any note on a pass, or raise a `Mistake`."""


@dataclasses.dataclass(frozen=True)
class OnEnvironment(Check):
    """A check in which an agent plays. The environment stays in the grader's process."""

    _: dataclasses.KW_ONLY
    env: str = "BernoulliBandit-v0"
    env_kwargs: Arguments = None
    settings: Arguments = None

    def __post_init__(self) -> None:
        super().__post_init__()
        find_spec(self.env)

    def draw_env(self, rng: Generator) -> gym.Env[Any, Any]:
        """An instance from the teacher's seed."""
        return gym.make(self.env, **draw_arguments(self.env, self.env_kwargs, rng))

    def draw_settings(self, rng: Generator) -> Mapping[str, Any]:
        """The agent's further arguments."""
        return (self.settings(rng) if callable(self.settings) else self.settings) or {}

    def build(
        self, student: Student, env: gym.Env[Any, Any], seed: int, settings: Mapping[str, Any]
    ) -> RemoteAgent:
        """The student's agent for an environment."""
        spaces = env.observation_space, env.action_space
        return student.build(self.part, *spaces, seed=seed, **settings)


def play(agent: RemoteAgent, env: gym.Env[Any, Any], seed: int, rounds: int) -> list[int]:
    """The arms of one run."""
    arms, context, last = [], env.reset(seed=seed)[0], None
    for _ in range(rounds):
        arms.append(arm := agent.act(context, after=last))
        last = context, arm, float(env.step(arm)[1])
        context = env.reset()[0]
    return arms


@dataclasses.dataclass(frozen=True)
class Contract(OnEnvironment):
    """An agent builds from the spaces and a seed, plays real arms, and follows its seed alone.

    Attributes:
        env: An environment's id.
        env_kwargs: Its arguments, or a function that draws them from a NumPy generator.
        settings: Further arguments for the agent, or a function that draws them.
        random: Whether another seed must give other arms.
    """

    title: str = "has the required methods"
    _: dataclasses.KW_ONLY
    random: bool = False

    def run(self, student: Student, rng: Generator) -> str:
        env, settings = self.draw_env(rng), self.draw_settings(rng)
        seed, rounds_seed = draw_seed(rng), draw_seed(rng)
        seeds = [seed, seed, *(draw_seed(rng) for _ in range(2 * self.random))]
        agents = [self.build(student, env, each, settings) for each in seeds]
        runs = (play(agent, env, rounds_seed, 150) for agent in agents)
        if (first := next(runs)) != next(runs):
            raise Diagnosis(
                "Two agents with the same seed saw the same rounds, and played different arms. "
                "Take all random numbers from `self.rng = np.random.default_rng(seed)`. Make lists "
                "and arrays in `__init__`, because those in the class's body are shared by all "
                f"agents. {self.hint}"
            )
        if self.random and all(arms == first for arms in runs):
            raise Mistake(
                "Agents with different seeds played the same arms. This agent should choose at "
                f"random, with `self.rng = np.random.default_rng(seed)`. {self.hint}"
            )
        return ""


@dataclasses.dataclass(frozen=True)
class Custom(Check):
    """Any other check, as a function `test(student, rng)` that asserts, with a message.

    A failed assertion costs the student the points. Any other error stops the grading.

    Attributes:
        test: Takes a `Student` and a NumPy generator made from the teacher's seed.
    """

    test: Callable[[Student, Generator], object]

    def run(self, student: Student, rng: Generator) -> str:
        try:
            self.test(student, rng)
        except Mistake:
            raise
        except AssertionError as error:
            raise Mistake(f"{error} {self.hint}") from None
        return ""
