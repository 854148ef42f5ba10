"""PPO, A2C and DQN from Stable-Baselines3, set up for episodes of one step."""

import contextlib
import importlib
import random
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from cbgym.agent.loop_owner import LoopOwner
from cbgym.base.arguments import keywords, takes, whole
from cbgym.base.extras import missing_extra
from cbgym.base.seeding import generator
from cbgym.problems.stream import Stream


def _extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra("a Stable-Baselines3 agent", "sb3") from error


@contextlib.contextmanager
def _isolated() -> Iterator[None]:
    """Train on one thread, and put back the global generators that Stable-Baselines3 seeds."""
    torch = _extra("torch")
    threads, python, numpy = torch.get_num_threads(), random.getstate(), np.random.get_state()  # noqa: NPY002
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


class _Baseline(LoopOwner):
    """Trains a fresh model in `play`, and keeps it as `model`.

    Args:
        n_envs: How many environments to play side by side. By default 8, but 1 where the problem
            changes with time, so that it meets the same rounds as other agents.
        **settings: Arguments of the Stable-Baselines3 class, in place of ours.
    """

    algorithm: ClassVar[str]
    maskable: ClassVar[str | None] = None

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        seed: int | None = None,
        n_envs: int | None = None,
        **settings: Any,
    ) -> None:
        keywords(getattr(_extra("stable_baselines3"), self.algorithm), settings)
        if self.algorithm == "DQN" and action_space.shape:
            raise ValueError("DQN chooses one arm, and not a list; use PPO or A2C")
        self.seed = seed if seed is None else whole("seed", seed, low=0)
        self.n_envs = n_envs if n_envs is None else whole("n_envs", n_envs)
        self.settings = settings
        self.model: Any = None

    def defaults(self, n_envs: int, rounds: int) -> dict[str, Any]:
        """Settings under which an update follows the same number of rounds for any `n_envs`."""
        raise NotImplementedError

    def recommend(self, context: Any = (1.0,), mask: Any = None) -> Any:
        """The trained model's most likely arm, for one context or a batch."""
        if self.model is None:
            raise ValueError(f"{type(self).__name__} has no model yet: let it play first")
        if mask is not None and not takes(self.model.predict, "action_masks"):
            raise ValueError(f"{type(self).__name__} was trained without masks, and takes none")
        masks = {} if mask is None else {"action_masks": np.asarray(mask, bool)}
        arms = self.model.predict(np.asarray(context, np.float32), deterministic=True, **masks)[0]
        return arms if arms.ndim else int(arms)

    def play(self, make_env: Callable[[], gym.Env[Any, Any]], rounds: int) -> None:
        sb3, first = _extra("stable_baselines3"), make_env()
        preview = Stream(first.get_wrapper_attr("problem"), generator(0, "preview"))
        masked = not preview.problem.adaptive and preview.next_block().masked
        algorithm = getattr(sb3, self.algorithm)
        if masked and self.maskable:
            algorithm = getattr(_extra("sb3_contrib"), self.maskable)
        n_envs = self.n_envs or (1 if preview.timed else 8)
        envs = sb3.common.vec_env.DummyVecEnv([lambda: first] + [make_env] * (n_envs - 1))
        settings = {"policy": "MlpPolicy", "device": "cpu"} | self.defaults(n_envs, rounds)
        with _isolated():
            seed = int(generator(self.seed, "agent").integers(2**31))
            self.model = algorithm(env=envs, seed=seed, **settings | self.settings)
            if not (self.model.verbose or self.model.tensorboard_log):
                self.model.set_logger(sb3.common.logger.Logger(None, []))  # else it makes a folder
            # Copy i takes this seed plus i, and no two runs may share a copy's rounds.
            envs.seed(seed if self.seed is None else self.seed * n_envs)
            self.model.learn(rounds, log_interval=1 if self.model.verbose else None)


class PPO(_Baseline):
    """Proximal policy optimisation (Schulman et al. 2017); MaskablePPO where arm sets change.

    It updates after every 256 rounds. Takes `n_envs` and any argument of `stable_baselines3.PPO`.
    """

    algorithm, maskable = "PPO", "MaskablePPO"

    def defaults(self, n_envs: int, rounds: int) -> dict[str, Any]:
        steps = -(-64 // n_envs)
        return {"n_steps": 4 * steps, "batch_size": steps * n_envs, "learning_rate": 3e-3}


class A2C(_Baseline):
    """Advantage actor-critic (Mnih et al. 2016). It ignores masks.

    It updates after every 32 rounds. Takes `n_envs` and any argument of `stable_baselines3.A2C`.
    """

    algorithm = "A2C"

    def defaults(self, n_envs: int, rounds: int) -> dict[str, Any]:
        return {"n_steps": -(-32 // n_envs), "learning_rate": 3e-3, "ent_coef": 0.01}


class DQN(_Baseline):
    """Deep Q-learning (Mnih et al. 2015), which here is ε-greedy regression. It ignores masks.

    It updates after every 16 rounds, and ε falls to 0.02 over the first 1,000. Takes `n_envs` and
    any argument of `stable_baselines3.DQN`.
    """

    algorithm = "DQN"

    def defaults(self, n_envs: int, rounds: int) -> dict[str, Any]:
        return {
            "train_freq": -(-16 // n_envs),
            "batch_size": 128,
            "buffer_size": 50_000,
            "learning_rate": 3e-3,
            "exploration_fraction": 1000 / rounds,
            "exploration_final_eps": 0.02,
        }
