"""What a log says about one policy, and the reasons, if any, to doubt it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.logs.offers import are_surely_played
from cbgym.offline.columns import Column, joined
from cbgym.offline.intervals import Interval

FEW_ROUNDS = 30
STANDARD_ERRORS = 4  # a larger difference is taken to be real
PROPENSITY_ROUNDING = 2e-3  # the relative error that is allowed in a logged propensity


class Sums(NamedTuple):
    """A policy's columns. Each is multiplied by the number of rounds that a row stands for.

    Attributes:
        counts: That number.
        terms: The chosen estimator's terms.
        unbiased: Those of IPS or DR, from which intervals for the true value are built.
        weights: The importance weights w.
        earned: w·r.
    """

    counts: Column
    terms: Column
    unbiased: Column
    weights: Column
    earned: Column


@dataclass
class Evidence:
    """One policy on one log.

    Attributes:
        reward_range: The lowest and highest possible reward.
        range_is_known: False if that range is only the extremes in the log.
        max_weight: The largest weight that could have been logged.
        largest_weight: The largest that was.
        largest_count: The most rounds that one row stands for.
        prediction: The reward model's mean prediction for the policy; 0 with no model.
        residual_range: The extremes of reward minus prediction, if there is a model.
        arm_plays: Shaped (3, K): how often each arm is played by the policy, in the log, and by
            uniform play.
        kept: The rounds that a replay kept.
        reruns: A learning agent's values in further replays of the log.
        self_normalised: Whether the estimate is Σ w·r / Σ w, in place of the mean term.
        trusts_model: Whether the terms are biased where the reward model is wrong.
        slots: For a log of lists, the evidence for each slot alone.
    """

    sums: Sums
    reward_range: Interval
    range_is_known: bool
    max_weight: float
    largest_weight: float
    largest_count: float = 1.0
    prediction: float = 0.0
    residual_range: Interval | None = None
    arm_plays: Floats | None = None
    kept: int | None = None
    reruns: tuple[float, ...] = ()
    self_normalised: bool = False
    trusts_model: bool = False
    slots: tuple["Evidence", ...] = ()

    @property
    def n(self) -> int:
        return self.sums.counts.n

    @functools.cached_property
    def terms(self) -> Column:
        """Terms whose mean is the estimate."""
        if self.self_normalised:
            return self.sums.earned.over(self.sums.weights)
        return self.per_round(self.sums.terms)

    @functools.cached_property
    def unbiased(self) -> Column:
        is_same = self.sums.unbiased is self.sums.terms and not self.self_normalised
        return self.terms if is_same else self.per_round(self.sums.unbiased)

    @functools.cached_property
    def weights(self) -> Column:
        return self.per_round(self.sums.weights)

    @property
    def value(self) -> float:
        return self.terms.mean

    @functools.cached_property
    def effective_sample_size(self) -> float:
        """(Σ w)² / Σ w²: how many equally weighted rounds would be as informative."""
        weights = self.sums.weights
        squares = weights @ weights + self.n * weights.mean**2
        return (self.n * weights.mean) ** 2 / squares if squares else 0.0

    @property
    def error_range(self) -> Interval:
        """How far below and above its prediction a reward may lie."""
        if self.residual_range is None or self.range_is_known:
            return self.reward_range[0] - self.prediction, self.reward_range[1] - self.prediction
        return min(0, self.residual_range[0]), max(0, self.residual_range[1])

    @functools.cached_property
    def unlogged(self) -> float:
        """The policy's share of play on arms that the log lacks, and not just by chance."""
        if self.arm_plays is None:
            return 0.0
        policy, logged, uniform = self.arm_plays
        absent = (logged == 0) & are_surely_played(uniform, len(logged))
        return float(policy[absent].sum()) / self.n

    @functools.cached_property
    def unbalanced(self) -> bool:
        """Whether the mean weight lies further from 1 than chance and rounding explain."""
        return _differs(self.weights, 1, PROPENSITY_ROUNDING)

    @functools.cached_property
    def contradicted(self) -> bool:
        """Whether DR and IPS differ by more than chance, which no fair reward model can cause."""
        if not self.prediction or self.unbalanced:
            return False
        return _differs(self.per_round(self.sums.earned - self.sums.unbiased), 0, self._slack)

    @property
    def unsupported(self) -> bool:
        return self.unbalanced or self.contradicted or self.unlogged > PROPENSITY_ROUNDING

    def per_round(self, column: Column) -> Column:
        """One of `sums`, as terms whose mean is that over the rounds that the rows stand for."""
        counts = self.sums.counts
        return column if counts.mean == self.largest_count == 1 else column.over(counts)

    def extremes(self) -> tuple[Column, Column]:
        """Weighted distances of the rewards from the lowest and the highest possible."""
        (low, high), scale = self.reward_range, 1 / self.sums.counts.mean
        weights, earned = self.sums.weights, self.sums.earned
        return (earned - weights * low) * scale, (weights * high - earned) * scale

    def doubts(self) -> list[str]:
        """The reasons, if any, not to trust the estimate."""
        found = []
        if not self.effective_sample_size:
            return ["no logged round was kept: the policy never played what the log shows"]
        if self.effective_sample_size < FEW_ROUNDS:
            found.append(
                f"the effective sample size is only {self.effective_sample_size:.3g} of "
                f"{self.n:,} rounds (largest weight {self.largest_weight:.4g}); "
                "log more rounds, or explore more"
            )
        if self.unlogged > PROPENSITY_ROUNDING:
            found.append(
                f"{self.unlogged:.1%} of the policy's play is on arms that were never logged"
            )
        if self.unbalanced:
            cause = "the logger had arms that the log does not name (give them in arms=)"
            if self.weights.mean < 1:
                cause = "the policy plays where the logger seldom or never did"
            found.append(
                f"the mean weight is {self.weights.mean:.3g}, not 1: {cause}, or "
                "the propensities are wrong"
            )
        if self.contradicted:
            found.append(
                "DR and IPS disagree: the context may hold something that was known only after the "
                "arm was chosen, or the propensities are wrong"
            )
        if self.trusts_model and _differs(self.terms - self.unbiased, 0, self._slack):
            found.append(
                f"the reward model is off for this policy, and DR gives {self.unbiased.mean:.4g}"
            )
        return found

    @property
    def _slack(self) -> float:
        below, above = self.error_range
        return PROPENSITY_ROUNDING * (abs(self.prediction) + above - below)


def pooled(earlier: Sequence[Evidence], later: Sequence[Evidence]) -> list[Evidence]:
    """The evidence for some policies on two parts of a log, in memory that does not grow."""
    parts = ([column for each in part for column in each.sums] for part in (earlier, later))
    columns = iter(joined(*parts))
    return [
        replace(
            a,
            sums=Sums(*(next(columns) for _ in Sums._fields)),
            reward_range=_hull(a.reward_range, b.reward_range),
            range_is_known=a.range_is_known and b.range_is_known,
            max_weight=max(a.max_weight, b.max_weight),
            largest_weight=max(a.largest_weight, b.largest_weight),
            largest_count=max(a.largest_count, b.largest_count),
            prediction=float(np.average([a.prediction, b.prediction], weights=[a.n, b.n])),
            residual_range=a.residual_range and _hull(a.residual_range, b.residual_range or (0, 0)),
            arm_plays=None if a.arm_plays is None else np.add(a.arm_plays, b.arm_plays),  # type: ignore[arg-type]
        )
        for a, b in zip(earlier, later, strict=True)
    ]


def _hull(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def _differs(column: Column, expected: float, tolerance: float) -> bool:
    return abs(column.mean - expected) > STANDARD_ERRORS * column.standard_error + tolerance
