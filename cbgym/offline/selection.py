"""Which agent to run: each is trained on a log, and scored on rounds that it has not seen."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cbgym.agent.adapter import Adapter
from cbgym.agent.names import catalogue
from cbgym.base.arguments import fraction
from cbgym.logs.log import Log
from cbgym.logs.scan import LogScan
from cbgym.offline.agents import is_agent, is_bandit, is_uniform
from cbgym.offline.comparison import Comparison
from cbgym.offline.evaluator import LEARNING
from cbgym.spaces import ContextSpace

LOGGER = "(logger)"


class Leaderboard:
    """Each agent's estimate and its gain over the logger.

    An agent given as a class or factory is fitted to a random `train_fraction` of the rounds, and
    everything is scored on the rest. Under `"replay"` and `"dr-ns"` it learns as it goes instead.
    An agent that is already built is scored as it is. `options` are those of `evaluate`.

    Attributes:
        table: A row for each agent and for the logger, in the order of the gain that is certain:
            `gain_low`. The `verdict` against the logger is `"better"`, `"worse"` or `"unclear"`,
            and allows for the number of agents that were tried.
    """

    def __init__(
        self,
        log: Log | LogScan,
        agents: Mapping[str, Callable[..., Any] | Any],
        train_fraction: float = 0.5,
        **options: Any,
    ) -> None:
        fraction("train_fraction", train_fraction)
        self._source, self._agents, self._seed = log, agents, options.get("seed", 0)
        fresh = {label: self._build(label) for label in agents if callable(agents[label])}
        if fresh and options.get("estimator") not in LEARNING:
            if not 0 < round(train_fraction * (n := self._log.n_lists)) < n:
                raise ValueError(f"a log of length {n} is too short to learn from and score on")
            train, log = self._log.split(train_fraction, self._seed)
            for agent in fresh.values():
                _fit(agent, train)
        comparison = Comparison(log, [*(dict(agents) | fresh).values(), "logger"], **options)
        strict = 1 - (1 - options.get("confidence", 0.95)) / max(1, len(agents))
        rows = {LOGGER: asdict(comparison.estimate(-1))}
        for place, label in enumerate(agents):
            gain, test = comparison.estimate(place, -1), comparison.estimate(place, -1, strict)
            gains = {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high}
            verdict = "better" if test.low > 0 else "worse" if test.high < 0 else "unclear"
            rows[label] = asdict(comparison.estimate(place)) | gains | {"verdict": verdict}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("agent")
        del table["slots"]
        table["warnings"] = table.pop("warnings").map("; ".join)
        table = table.sort_values("gain_low", ascending=False, kind="stable")
        groups = np.select([table["verdict"] == "better", table.index == LOGGER], [0, 1], 2)
        self.table = table.iloc[np.argsort(groups, kind="stable")]

    @property
    def winner(self) -> str | None:
        """The agent with the largest certain gain, if any is shown to beat the logger."""
        return None if self.table.index[0] == LOGGER else str(self.table.index[0])

    def refitted(self, label: str) -> Any:
        """An agent fitted to the whole log. One that was given already built is unchanged."""
        if not callable(self._agents[label]):
            return self._agents[label]
        _fit(agent := self._build(label), self._log)
        return agent

    @functools.cached_property
    def _log(self) -> Log:
        return self._source.whole if isinstance(self._source, LogScan) else self._source

    def _build(self, label: str) -> Any:
        factory, log = self._agents[label], self._log
        if is_bandit(getattr(factory, "func", factory)):
            return factory(seed=self._seed)
        if factory is catalogue()["uniform"]:  # it needs no contexts, which can be large
            return factory(ContextSpace(0, 1, 1, "none"), log.action_space, seed=self._seed)
        if not is_agent(agent := factory(log.observation_space, log.action_space, seed=self._seed)):
            raise ValueError(f"{label} is not an agent: it has no act()")
        return agent


def _fit(agent: Any, log: Log) -> None:
    if is_uniform(agent):
        agent.arms = log.arms
        return
    if hasattr(agent, "fit"):
        agent.fit(log)
        return
    update, log = Adapter(agent, log.n_arms).update, log.unweighted_sample()
    columns = (column.tolist() for column in (log.actions, log.rewards, log.probabilities))
    for round_ in zip(log.contexts, *columns, strict=True):
        update(*round_)
