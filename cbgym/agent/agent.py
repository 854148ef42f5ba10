"""The base of every agent: it checks input once, and leaves the logic to a policy."""

import inspect
import math
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbgym.agent import session
from cbgym.agent.adapter import Adapter
from cbgym.agent.archive import write_archive
from cbgym.agent.configurable import Configurable
from cbgym.agent.inputs import (
    bad_context,
    check_arguments,
    checked_masks,
    checked_rounds,
    encoded,
    finite_reward,
    is_batch,
    logged_rounds,
    warn_of_old_context,
)
from cbgym.agent.packing import pack_agent
from cbgym.agent.ranker import Ranker
from cbgym.agent.session_owner import SessionOwner
from cbgym.base.arguments import LARGEST, arm_index, positive
from cbgym.base.arrays import Floats, Ints
from cbgym.base.files import atomic
from cbgym.base.seeding import generator, rewinding
from cbgym.envs.mistakes import STEP_CONTEXT
from cbgym.spaces import ListSpace, kind_of

Space = gym.Space[Any]
ROUND_METHODS = "act", "decide", "update", "check_reward"


class Agent(SessionOwner, Configurable):
    """An agent is built from the two spaces. A subclass declares settings and `build_policy`.

    `act`, `decide`, `update`, `scores` and `probabilities` take one round or a batch. A batch of
    contexts has one more axis than an observation, and gives arrays. Threads may share an agent.
    Given the action space of a list, the constructor returns a `Ranker` over the agent.

    Attributes:
        policy: The agent's logic and all that it has learned.
        n_arms: The number of arms.
        n_inputs: The length of the `x` that the policy is given: by default the context's, and 0
            for an agent that ignores the context and so accepts any.
        transform: If set, it turns (n, d) contexts into the (n, n_inputs) rows that the policy
            is given. It must treat each row alike, however many there are.
        reward_range: The rewards that `update` accepts.
        reward_hint: Which agent to use for rewards outside that range.
        weighted: Whether `update` needs the probability with which the arm was played.
        sees: What `cbgym.run` gives the policy as `x`. Outside the contract, the oracle sees the
            hidden means (and is handed the environment as `env`), and Hedge all arms' rewards.
        arguments: What the constructor was given, beyond the two spaces.
        arms: The arms' names, where a log gave them.
        encoder: What made the contexts from named features, where a log gave one. With it, a
            context may also be a dict or a Series, and a batch a DataFrame.
        training_rounds: Hashes of the rounds that `fit` has learned from, which `evaluate` skips.
    """

    transform: Callable[[Floats], NDArray[Any]] | None = None
    reward_range: Any = (-LARGEST, LARGEST)
    reward_hint = "rescale the rewards"
    weighted = False
    sees: Literal["context", "means", "rewards"] = "context"
    action_space: gym.spaces.Discrete[Any]
    arms: Sequence[Any] | None = None
    encoder: Any = None
    training_rounds: NDArray[np.uint64] | None = None
    _last_batch: Floats | None = None  # the arms and probabilities of the batch just chosen

    def __new__(cls, *given: Any, **named: Any) -> Self:
        check_arguments(cls, given, named)
        actions = given[1] if given[1:] else named.get("action_space")
        lists = gym.spaces.MultiDiscrete if cls._has_generated_init() else ListSpace
        if isinstance(actions, lists):
            return Ranker.from_call(cls, given, named)  # type: ignore[return-value]
        agent, spaces = super().__new__(cls), ("observation_space", "action_space")
        vars(agent)["_lock"] = threading.RLock()
        names = list(inspect.signature(cls.__init__).parameters)[3:] if given[2:] else []
        agent.arguments = dict(zip(names, given[2:], strict=False))
        agent.arguments |= {name: value for name, value in named.items() if name not in spaces}
        return agent

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(action_space, gym.spaces.Discrete) or action_space.start != 0:
            raise ValueError(f"action_space must be Discrete and start at 0, got {action_space!r}")
        vars(self).update(  # quicker than __setattr__, for runs of thousands of seeds
            observation_space=observation_space,
            action_space=action_space,
            n_arms=int(action_space.n),
            rng=generator(seed, "agent"),
            _last=np.array([-1.0, math.nan]),
        )
        self._configure(settings)

    def act(self, context: ArrayLike, mask: ArrayLike | None = None) -> Any:
        """Choose an arm, among those that `mask` marks as available. Ties break at random.

        For a batch, choose an arm for each row. `mask` is then one for each row, or one for all.
        """
        if context is STEP_CONTEXT[0] and self.n_inputs:
            warn_of_old_context()
        (lock := self._lock).acquire()  # `with` takes twice as long
        try:
            if not self._show(context):
                return self._choose_rows(session.act_rows, context, mask)[0]
            if mask is not None or self._masked:
                self._restrict(mask)
            arm = self._act()
        finally:
            lock.release()
        if arm < 0:
            raise bad_context(context)
        return arm

    def decide(self, context: ArrayLike, mask: ArrayLike | None = None) -> tuple[Any, Any]:
        """Choose an arm, and give the probability with which it was really drawn, for a log."""
        with self._lock:
            if not self._show(context):
                return self._choose_rows(session.decide_rows, context, mask)
            if mask is not None or self._masked:
                self._restrict(mask)
            if (arm := self._decide_entry()) < 0:
                raise bad_context(context)
            return arm, self._last.item(1)

    def update(self, context: ArrayLike, arm: Any, reward: Any, probability: Any = None) -> None:
        """Learn from any round, late or out of order. Bad input raises and changes nothing.

        If `arm` is a sequence, learn from that batch of rounds, in order.
        """
        if type(arm) is not int or not 0 <= arm < self.n_arms:
            if not isinstance(arm, np.integer) and np.ndim(arm) == 1:
                self._update_rows(context, arm, reward, probability)
                return
            arm = arm_index(arm, self.n_arms)
        low, high = self.reward_range
        if type(reward) is not float or not low <= reward <= high:
            reward = self.check_reward(reward)
        if probability is not None:
            probability = positive("probability", probability, high=1)
        (lock := self._lock).acquire()
        try:
            if probability is None and self.weighted and arm != self._last[0]:
                raise self._needs_probability(f"arm {arm}")
            if self.n_inputs and not self._show(context):
                raise ValueError(f"a batch of contexts needs an arm for each, got only {arm}")
            if self._update(arm, reward, probability or math.nan) < 0:
                raise bad_context(context)
        finally:
            lock.release()

    def scores(self, context: ArrayLike) -> Floats:
        """Each arm's index or predicted reward, before any random draw."""
        return self._per_arm(context)

    def point_estimates(self, context: ArrayLike | None = None) -> Floats:
        """How good it believes each arm to be, with no bonus for exploring.

        An arm that it knows nothing about, or has ruled out, may get -inf.
        """
        if context is None and self.n_inputs and self.sees == "context":
            if kind_of(self.observation_space) != "none":
                raise ValueError(f"the best arm depends on the context: give {self!r} one")
            context = np.ones(1)
        return self._per_arm(context, estimates=True)

    def recommend(self, context: ArrayLike | None = None, mask: ArrayLike | None = None) -> Any:
        """The available arm that it believes best. Ties break at random, and nothing changes.

        The context may be left out if the agent ignores it, or the problem has none.
        """
        table = self.point_estimates(context)
        arms = self._best_arms(table.reshape(-1, self.n_arms), mask)
        return arms.item() if table.ndim == 1 else arms

    def probabilities(self, context: ArrayLike, mask: ArrayLike | None = None) -> Floats:
        """The distribution that `act` draws from; for a sampling agent, an estimate of it."""
        context = encoded(context, self.encoder)
        if is_batch(context, self.observation_space):
            return self.distributions(context, mask)
        masks = None if mask is None else [mask]
        distribution: Floats = self.distributions([context], masks)[0]  # type: ignore[arg-type]
        return distribution

    def distributions(self, contexts: Any, masks: ArrayLike | None = None) -> Floats:
        """`probabilities` for each of n contexts, shaped (n, arms)."""
        table = np.empty((len(contexts), self.n_arms))
        with self._lock, rewinding(self.rng):
            inputs, available = self.inputs(contexts), checked_masks(masks, *table.shape)
            self.call(session.distributions, inputs, available, table)
        return table

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Ints, None]:
        """Stable-Baselines3's form: arms for one observation or a batch, and no state.

        With `deterministic`, each is the arm with the highest score, and nothing changes.
        """
        batch = np.asarray(encoded(observation, self.encoder))
        if batch.shape == self.observation_space.shape:
            masks = None if action_masks is None else np.asarray(action_masks)[None]
            return self.predict(batch[None], None, None, deterministic, masks)[0].squeeze(0), None
        if deterministic:
            return self._best_arms(self._score_rows(batch), action_masks), None
        if len(batch) > 1 and self._inherits(Agent, "act"):
            with self._lock:
                return self._choose_rows(session.act_rows, batch, action_masks)[0], None
        columns: Any = [batch] if action_masks is None else [batch, action_masks]
        return np.array([self.act(*row) for row in zip(*columns, strict=True)]), None

    def fit(self, log: Any) -> Self:
        """Learn from every round of a `cbgym.Log`, in order, and keep its arm names and encoder.

        A later log is encoded as the first one was, and a subsampled log is replaced by its
        `unweighted_sample`.
        """
        log = log.as_read_by(self).unweighted_sample()
        rounds = _, rewards, _ = logged_rounds(log)
        self.check_rewards(rewards)
        if self._inherits(Agent, "update", "check_reward"):
            self._learn_rows(self.inputs(log.contexts), *rounds)
        else:
            update = Adapter(self, self.n_arms).update
            for row in zip(log.contexts, *(column.tolist() for column in rounds), strict=True):
                update(*row)
        self.arms, self.encoder = log.arms, log.encoder or self.encoder
        self.training_rounds = log.remember(self.training_rounds)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to exactly this path, atomically. `cbgym.load_agent` resumes it."""
        with self._lock, atomic(path) as file:
            write_archive(file, *pack_agent(self))

    @property
    def is_compiled(self) -> bool:
        """Whether a compiled loop plays exactly as calls to this agent's methods would."""
        return self._inherits(Agent, *ROUND_METHODS) and self._binding.is_compiled

    def check_reward(self, reward: Any) -> float:
        """A reward as a float, if `update` accepts it."""
        value, (low, high) = finite_reward(reward), self.reward_range
        if not low <= value <= high:
            raise ValueError(
                f"{type(self).__name__} takes rewards from {low:g} to {high:g}, got {value:g}; "
                f"{self.reward_hint}"
            )
        return value

    def check_rewards(self, rewards: Floats) -> None:
        """`check_reward` for the lowest and the highest of many rewards."""
        if len(rewards):
            self.check_reward(rewards.min())
            self.check_reward(rewards.max())

    def _choose_rows(
        self, loop: Callable[..., None], contexts: Any, masks: Any
    ) -> tuple[Ints, Floats]:
        inputs, chosen = self.inputs(contexts), np.empty((2, len(contexts)))
        self.call(loop, inputs, checked_masks(masks, len(contexts), self.n_arms), chosen)
        vars(self)["_last_batch"], self._last[0] = chosen, -1
        return chosen[0].astype(np.int64), chosen[1].copy()

    def _update_rows(self, contexts: Any, arms: Any, rewards: Any, probabilities: Any) -> None:
        arms, rewards, chances = checked_rounds(arms, rewards, probabilities, self.n_arms)
        self.check_rewards(rewards)
        with self._lock:
            has_rows = self.n_inputs or is_batch(contexts, self.observation_space)
            inputs = self.inputs(contexts if has_rows else arms)  # else only the length is read
            if len(inputs) != len(arms):
                raise ValueError(f"the batch has {len(inputs)} contexts, and {len(arms)} arms")
            last = self._last_batch
            if last is not None and np.array_equal(last[0], arms):
                chances = last[1] if probabilities is None else chances
                vars(self)["_last_batch"] = None
            elif probabilities is None and self.weighted:
                raise self._needs_probability("each arm")
            self._learn_rows(inputs, arms, rewards, chances)

    def _learn_rows(self, inputs: Floats, arms: Ints, rewards: Floats, chances: Floats) -> None:
        self.call(session.fit, inputs, arms, rewards, chances)

    def _needs_probability(self, arm: str) -> ValueError:
        return ValueError(
            f"{type(self).__name__} needs the probability with which {arm} was played, "
            "unless it was just chosen; keep it from decide()"
        )

    def _inherits(self, cls: type, *names: str) -> bool:
        """Whether these methods are still those of `cls`."""
        return all(getattr(getattr(self, n), "__func__", None) is getattr(cls, n) for n in names)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{type(self).__name__}({arguments})"
