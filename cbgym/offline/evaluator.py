"""From a log, a policy and a choice of estimator to the evidence for that policy's value."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbgym.base.arguments import choice, fraction, number, positive
from cbgym.base.arrays import Bools, Floats
from cbgym.base.seeding import generator
from cbgym.logs.errors import numbers, require
from cbgym.logs.log import Log
from cbgym.offline import estimators
from cbgym.offline.agents import independent_copy, is_agent, is_bandit
from cbgym.offline.columns import Column
from cbgym.offline.estimate import INTERVALS, Estimate, IntervalOptions, make_estimate
from cbgym.offline.evidence import Evidence, Sums
from cbgym.offline.intervals import Interval
from cbgym.offline.list_policies import slot_blocks
from cbgym.offline.models import TableModel, predict_rewards
from cbgym.offline.policies import in_arm_order

FIXED = ("dr", "ips", "snips", "dm", "switch", "shrinkage")
LEARNING = ("replay", "dr-ns")
DEPENDS_ON = ("above", "list", "position")
_RERUNS, _RERUN_ROUNDS = 8, 100_000
_FEW_ARMS, _FEW_CELLS = 200, 1 << 25
_BIASED = ("dm", "switch", "shrinkage")


@dataclass
class Evaluator:
    """`evaluate` in two steps, so that many policies share one log and one reward model."""

    log: Log
    estimator: str = "dr"
    interval: str = "auto"
    confidence: float = 0.95
    reward_model: Any = None
    reward_range: Interval | None = None
    max_weight: float | None = None
    threshold: float | None = None
    quantile: float = 0.0
    depends_on: str = "above"
    seed: int | None = 0

    def __post_init__(self) -> None:
        if isinstance(self.reward_model, type):
            raise ValueError(f"give a reward_model, not its class: {self.reward_model.__name__}()")
        choice("estimator", self.estimator, FIXED + LEARNING)
        choice("interval", self.interval, INTERVALS)
        choice("depends_on", self.depends_on, DEPENDS_ON)
        fraction("confidence", self.confidence)
        if self.threshold not in (None, math.inf):
            positive("threshold", self.threshold)
        if self.max_weight not in (None, math.inf):
            number("max_weight", self.max_weight, low=1)
        self.quantile = number("quantile", self.quantile, 0, 1)
        self._range, self._range_is_known = possible_rewards(self.log, self.reward_range)

    def evidence(self, policy: Any) -> Evidence:
        """What the log says about one policy."""
        if isinstance(policy, str) and policy == "logger":
            rewards = self.log.rewards
            found = self._evidence(rewards, None, np.ones(len(rewards)), 1, self.log.counts)
            found.prediction = found.value
            return found
        if self.estimator not in LEARNING or not is_agent(policy):
            return self._fixed(policy)
        found = self._learning(policy)
        if self.interval == "auto":
            found.reruns = self._reruns(policy)
        return found

    def estimate(
        self, evidence: Evidence, baseline: Evidence | None = None, confidence: float | None = None
    ) -> Estimate:
        """The policy's value, or its gain over a baseline."""
        options = IntervalOptions(
            self.interval, confidence or self.confidence, generator(self.seed, "boot")
        )
        caveats = []
        if self.estimator in _BIASED and self.interval in ("gaussian", "bootstrap"):
            caveats.append(
                "this interval leaves out the reward model's error; the default does not"
            )
        if self.log.estimated:
            caveats.append("the propensities are estimates, whose error the interval leaves out")
        others = baseline.slots if baseline else [None] * len(evidence.slots)
        slots = (
            make_estimate(*pair, options, []) for pair in zip(evidence.slots, others, strict=True)
        )
        found = replace(make_estimate(evidence, baseline, options, caveats), slots=tuple(slots))
        if found.slots and found.warnings and self.depends_on == "above":
            hint = 'if a slot\'s reward does not depend on the others, pass depends_on="position"'
            return replace(found, warnings=(*found.warnings, hint))
        return found

    @property
    def needs_model(self) -> bool:
        return self.estimator not in ("ips", "snips", "replay")

    def weighted(self, weights: Floats, direct: Floats, ceiling: float) -> Evidence:
        """The evidence from a fixed policy's weights, which could reach `ceiling`."""
        bound = self._bound(weights, ceiling)
        if self.needs_model:
            return self._modelled(weights, direct, bound, self.log.counts)
        return self._model_free(weights, bound, self.log.counts)

    def _fixed(self, policy: Any) -> Evidence:
        log, n = self.log, len(self.log)
        weights, direct, plays, largest = np.empty(n), np.empty(n), np.zeros(log.n_arms), 0.0
        logged = np.bincount(log.actions, minlength=log.n_arms)
        for block in slot_blocks(log, policy, self.seed):
            weights[block.rounds] = block.at(log.actions[block.rounds])
            largest = max(largest, float(block.table.max()))
            if not logged.all():
                plays += block.plays()
            if self.needs_model:
                direct[block.rounds] = self.model.expected(block)
        weights /= log.probabilities
        ceiling = largest / float(log.probabilities.min())
        if self.estimator == "replay":
            weights, ceiling = weights * self._shares, ceiling * float(np.max(self._shares))
            found = self._kept(
                generator(self.seed, "replay").random(n) * ceiling < weights, ceiling
            )
        else:
            found = self.weighted(weights, direct, ceiling)
        found.arm_plays = np.array([plays, logged, logged if logged.all() else self._uniform_plays])
        return found

    def _learning(self, agent: Any) -> Evidence:
        from cbgym.offline.replay import nonstationary, replay  # loads the compiler

        log, rng = self.log, generator(self.seed, "replay")
        agent, propensities = independent_copy(agent, self.seed), log.probabilities / self._shares
        least = float(propensities.min())
        if self.estimator == "replay":
            offered = rng.random(len(log)) * propensities < least
            return self._kept(replay(log, agent, offered, rng), 1 / least)
        model = self.model if is_bandit(agent) else self._table_model
        chances, direct, rates, kept = nonstationary(
            log, agent, model, propensities, self.quantile, rng
        )
        weights = chances / log.probabilities
        bound = self._bound(weights, 1 / log.probabilities.min())
        counts = rates * self._shares if self.quantile else log.counts
        found = self._modelled(weights, direct, bound, counts, model)
        found.kept = kept
        return found

    def _reruns(self, agent: Any) -> tuple[float, ...]:
        """The agent's value on the log in other orders: one replay is only one run of a learner."""
        rng, values = generator(self.seed, "reruns"), []
        table = vars(self).get("_table_model")
        for _ in range(_RERUNS):
            rows = rng.choice(len(self.log), min(len(self.log), _RERUN_ROUNDS), replace=False)
            model, seed = table and table.predictions[rows], int(rng.integers(2**31))
            again = replace(self, log=self.log[rows], reward_model=model, seed=seed)
            values.append(again._learning(agent).value)
        return tuple(filter(math.isfinite, values))

    def _kept(self, kept: Bools, weight: float) -> Evidence:
        """Replay is self-normalised IPS in which each round kept stands for `weight` rounds."""
        found = self._model_free(np.where(kept, weight, 0.0), weight, None)
        found.kept = int(kept.sum())
        return found

    def _model_free(self, weights: Floats, bound: float, counts: Floats | None) -> Evidence:
        terms = estimators.ips(weights, self.log.rewards)
        found = self._evidence(terms, None, weights, bound, counts)
        found.self_normalised = self.estimator != "ips"
        return found

    def _modelled(
        self,
        weights: Floats,
        direct: Floats,
        bound: float,
        counts: Floats | None,
        model: Any = None,
    ) -> Evidence:
        log, model, prediction = self.log, model or self.model, float(direct.mean())
        residuals = log.rewards - model.at(np.arange(len(log)), log.actions)
        if not math.isfinite(prediction + residuals.sum()):
            numbers("reward_model", model.predictions, model.predictions.shape)
        terms = unbiased = estimators.doubly_robust(weights, direct, residuals)
        if self.estimator == "dm":
            terms = direct
        elif self.estimator in ("switch", "shrinkage"):
            estimator = getattr(estimators, self.estimator)
            threshold = self.threshold or estimators.tune(estimator, weights, direct, residuals)
            terms = estimator(weights, direct, residuals, threshold)
        found = self._evidence(terms, unbiased, weights, bound, counts)
        found.prediction, found.trusts_model = prediction, terms is not unbiased
        found.residual_range = float(residuals.min()), float(residuals.max())
        return found

    def _evidence(
        self,
        terms: Floats,
        unbiased: Floats | None,
        weights: Floats,
        bound: float,
        counts: Floats | None,
    ) -> Evidence:
        """`unbiased` is None where the terms are those of IPS."""

        def column(values: Floats) -> Column:
            return Column.of(values if counts is None else values * counts)

        n, chosen = len(terms), column(terms)
        sums = Sums(
            Column(n, 1.0, np.broadcast_to(0.0, n)) if counts is None else Column.of(counts),
            chosen,
            chosen if unbiased is None or unbiased is terms else column(unbiased),
            column(weights),
            chosen if unbiased is None else column(estimators.ips(weights, self.log.rewards)),
        )
        most = 1.0 if counts is None else float(counts.max())
        return Evidence(sums, self._range, self._range_is_known, bound, float(weights.max()), most)

    @functools.cached_property
    def model(self) -> Any:
        """Ridge regression for each arm where the arms are few, and otherwise a sparse model."""
        log = self.log
        is_small = log.n_arms <= _FEW_ARMS and len(log) * log.n_arms <= _FEW_CELLS
        if self.reward_model is not None or (is_small and not log.is_sparse):
            return self._table_model
        from cbgym.offline.sparse_model import SparseModel  # loads the compiler

        return SparseModel(log, generator(self.seed, "folds"))

    @functools.cached_property
    def _table_model(self) -> TableModel:
        log, model = self.log, self.reward_model
        if model is None or hasattr(model, "fit"):
            log.check_dense("a predicted reward")
            rounds = log.contexts, log.actions, log.rewards, log.n_arms
            return TableModel(predict_rewards(*rounds, generator(self.seed, "folds"), model))
        model = in_arm_order(log, model, missing=math.nan)
        if np.shape(model) != (len(log), log.n_arms):
            raise ValueError(
                f"reward_model must be a scikit-learn estimator or predictions of shape "
                f"({len(log)}, {log.n_arms}), got shape {np.shape(model)}"
            )
        return TableModel(np.asarray(model, np.float64))

    @functools.cached_property
    def _uniform_plays(self) -> Floats:
        return self.log.offers.uniform_plays()

    @property
    def _shares(self) -> Floats | float:
        """How much each row counts, averaging 1."""
        return 1.0 if (counts := self.log.counts) is None else counts / counts.mean()

    def _bound(self, weights: Floats, ceiling: float) -> float:
        if self.max_weight is None:
            return max(1.0, ceiling)
        cause = f"the weight is {{:g}}, above max_weight={self.max_weight:g}"
        require(weights <= self.max_weight * 1.001, weights, cause)
        return self.max_weight


def possible_rewards(log: Log, stated: Interval | None) -> tuple[Interval, bool]:
    """The lowest and highest possible reward, and whether they are known rather than guessed."""
    rewards = log.rewards
    least, most = float(rewards.min()), float(rewards.max())
    if stated is not None:
        if np.shape(stated) != (2,) or not stated[0] < stated[1]:
            raise ValueError(f"reward_range must be (lowest, highest), got {stated!r}")
        low, high = (number("reward_range", end) for end in stated)
        cause = f"the reward is {{}}, outside reward_range=({low:g}, {high:g})"
        require((low <= rewards) & (rewards <= high), rewards, cause)
        return (low, high), True
    low, high = log.reward_range
    if -math.inf < low <= least <= most <= high < math.inf and low < high:
        return (low, high), True
    if least == most:
        return (min(0.0, least), max(0.0, most) or float(least == 0)), True
    return (least, most), bool(((rewards == least) | (rewards == most)).all())
