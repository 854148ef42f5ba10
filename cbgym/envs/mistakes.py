"""Noticing the usual mistakes in a hand-written loop, which would otherwise raise no error."""

import warnings
import weakref
from typing import Any, NoReturn

from cbgym.base.arrays import Singles

WATCHED_ROUNDS = 12  # only the first rounds of a run are checked, so later ones lose no speed

STEP_CONTEXT: list[object] = [object()]
"""An array that `step` returned, for a round that is over. `Agent.act` warns if it is given it."""

TAKE_THE_CONTEXT = "End each round with `context, _ = env.reset()`."
SEED_ONCE = (
    "reset(seed=...) is called in every round. A seed starts a new run, so the rounds and the "
    "regret start again each time. Give the seed once, before the loop. " + TAKE_THE_CONTEXT
)


class NeedsTracker:
    """An attribute that only `RegretTracker` has. Reading it raises an error that says so."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, env: object, owner: type) -> NoReturn:
        raise AttributeError(
            f"the environment has no {self._name} until you wrap it: "
            "env = cbgym.RegretTracker(gymnasium.make(...))"
        )


class LoopWatcher:
    """Watches how `reset` and `step` are called in the first rounds of each run."""

    def __init__(self, n_arms: int, has_context: bool) -> None:
        self._n_arms, self._has_context = n_arms, has_context
        self._seed: int | None = None
        self._short_runs = 0  # how many runs in a row had one round
        self._same_runs = 0  # how many of the last of those had the same seed
        self._shown: list[weakref.ref[Singles]] = []
        self._returned: weakref.ref[Singles] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._n_arms, self._has_context)

    @property
    def repeats_one_round(self) -> bool:
        """Whether one round was replayed more often than trying each arm in it would need."""
        return self._same_runs > max(50, self._n_arms)

    def restarted(self, seed: int | None, rounds_played: int, is_tracked: bool) -> None:
        self._short_runs = self._short_runs + 1 if rounds_played == 1 else 0
        self._same_runs = self._same_runs + 1 if rounds_played == 1 and seed == self._seed else 0
        self._seed, self._shown, self._returned = seed, [], None
        if (self._short_runs if is_tracked else self._same_runs) == max(8, self._n_arms) + 1:
            warnings.warn(SEED_ONCE, stacklevel=3)

    def shown(self, context: Singles) -> None:
        if self._has_context and len(self._shown) < WATCHED_ROUNDS:
            self._shown.append(weakref.ref(context))
            if self._returned and (old := self._returned()) is not None:
                STEP_CONTEXT[0] = old

    def played(self, context: Singles, rounds_played: int) -> None:
        self._returned = weakref.ref(context)
        if rounds_played > 1:
            self._same_runs = 0
        if rounds_played == len(self._shown) == WATCHED_ROUNDS:
            # A context that no variable holds any more was not used to choose this arm.
            first, *later = (each() is not None for each in self._shown)
            if first and not any(later):
                problem = "The loop keeps the first round's context, and never takes a new one. "
                warnings.warn(problem + TAKE_THE_CONTEXT, stacklevel=3)
