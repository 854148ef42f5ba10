"""The interface of a learner that runs its own loop, and so has no `act` and `update`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import gymnasium as gym


class LoopOwner(ABC):
    """Built from the two spaces like any agent, but it steps the environments itself."""

    @abstractmethod
    def play(self, make_env: Callable[[], gym.Env[Any, Any]], rounds: int) -> None:
        """Take at least `rounds` steps in all, on as many environments from `make_env` as needed.

        `cbgym.run` scores the first `rounds` steps, in the order in which they were taken.
        """
