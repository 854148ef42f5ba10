"""`Estimate`: a value with its interval and diagnostics, and how it is made from the evidence."""

import math
import statistics
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from cbgym.offline import intervals
from cbgym.offline.columns import Column
from cbgym.offline.evidence import FEW_ROUNDS, Evidence
from cbgym.offline.intervals import Interval, Unseen
from cbgym.offline.sequences import Mean, margin_of_error

INTERVALS = ("auto", "likelihood", "gaussian", "bootstrap", "sequence")

TOO_FEW_ROUNDS = 3
_UNBOUNDED_SHARE = 0.2  # of the risk, for the confidence sequence that allows any weight
_HUGE = 1e12  # used in place of an unbounded weight


@dataclass(frozen=True)
class Estimate:
    """A mean reward per round (or per list), or a difference of two, with its interval.

    Attributes:
        effective_sample_size: How many of the policy's own rounds the log is worth.
        max_weight: The largest importance weight in the log.
        mean_weight: Near 1, unless propensities are wrong or the logger avoided the policy's arms.
        rounds: The rounds scored; for a learning agent, those that it played and learned from.
        warnings: Why the log gives only weak support to the estimate, if it does.
        slots: For a log of lists, the estimate for each slot alone.
    """

    value: float
    low: float
    high: float
    effective_sample_size: float
    max_weight: float
    mean_weight: float
    rounds: int
    warnings: tuple[str, ...]
    slots: tuple["Estimate", ...] = ()

    def __str__(self) -> str:
        summary = (
            f"{self.value:.4g} [{self.low:.4g}, {self.high:.4g}], "
            f"effective sample size {self.effective_sample_size:,.0f}"
        )
        return "\nwarning: ".join([summary, *self.warnings])


class IntervalOptions(NamedTuple):
    """The interval asked for."""

    method: str
    confidence: float
    rng: np.random.Generator


def make_estimate(
    evidence: Evidence, baseline: Evidence | None, options: IntervalOptions, caveats: list[str]
) -> Estimate:
    """A policy's value, or its gain over a baseline. Diagnostics are the worse of the two."""
    doubts, (lowest, highest) = evidence.doubts(), evidence.reward_range
    if baseline is None:
        value, (low, high) = evidence.value, value_interval(evidence, options)
        doubts = doubts or _why_wide(evidence, high - low, options)
    else:
        value = evidence.value - baseline.value
        low, high = difference_interval(evidence, baseline, options)
        doubts += [f"baseline: {doubt}" for doubt in baseline.doubts()]
        lowest, highest = lowest - highest, highest - lowest
    both = [evidence] if baseline is None else [evidence, baseline]
    margin = math.hypot(*(_rerun_margin(each, options) for each in both))
    if margin and math.isfinite(value):
        centre = min(max(value, low), high)
        low = max(lowest, centre - math.hypot(centre - low, margin))
        high = min(highest, centre + math.hypot(high - centre, margin))
    return Estimate(
        value,
        low,
        high,
        effective_sample_size=min(each.effective_sample_size for each in both),
        max_weight=max(each.largest_weight for each in both),
        mean_weight=max((each.weights.mean for each in both), key=lambda mean: abs(mean - 1)),
        rounds=evidence.n if evidence.kept is None else evidence.kept,
        warnings=(*doubts, *caveats),
    )


def value_interval(evidence: Evidence, options: IntervalOptions) -> Interval:
    """The interval for one policy's value."""
    (method, confidence, _), (lowest, highest) = options, evidence.reward_range
    if method in ("gaussian", "bootstrap"):
        return _plain(evidence.terms, options)
    if method == "sequence":
        return _sequence(evidence, None, confidence)

    base, (below, above) = evidence.prediction, evidence.error_range
    controls = _informative(evidence.weights + -1.0)
    control, low, high = _unseen(evidence, 0 if controls is None else evidence.max_weight - 1, base)
    unseen = [Unseen(control, low + below, high + above)]
    if controls is not None:
        unseen.append(Unseen(-1, base, base))
    ends = [*intervals.likelihood(evidence.unbiased, controls, unseen, confidence)]
    if method == "auto":
        if evidence.effective_sample_size < TOO_FEW_ROUNDS:
            return lowest, highest
        ends.append(evidence.value)
        if evidence.unsupported:  # the weight that is missing, or in excess, may earn anything
            gains, shortfalls = evidence.extremes()
            ends += [lowest + end for end in intervals.gaussian(gains, confidence)]
            ends += [highest - end for end in intervals.gaussian(shortfalls, confidence)]
    return _hull(ends, lowest, highest)


def difference_interval(first: Evidence, second: Evidence, options: IntervalOptions) -> Interval:
    """The paired interval for the first policy's value minus the second's."""
    (method, confidence, _), (lowest, highest) = options, first.reward_range
    span = highest - lowest
    if method in ("gaussian", "bootstrap"):
        return _plain(first.terms - second.terms, options)
    if method == "sequence":
        return _sequence(first, second, confidence)

    terms, controls = first.unbiased - second.unbiased, _informative(first.weights - second.weights)
    unseen = [
        _unseen(first, first.max_weight, terms.mean),
        _unseen(second, -second.max_weight, terms.mean),
    ]
    if controls is None:
        unseen = [round_._replace(control=0.0) for round_ in unseen]
    ends = [*intervals.likelihood(terms, controls, unseen, confidence)]
    if method == "auto":
        ends.append(first.value - second.value)
        if any(e.unsupported or e.effective_sample_size < TOO_FEW_ROUNDS for e in (first, second)):
            (low, high), (other_low, other_high) = (
                value_interval(evidence, options) for evidence in (first, second)
            )
            ends += [low - other_high, high - other_low]
    return _hull(ends, -span, span)


def _unseen(evidence: Evidence, control: float, anchor: float) -> Unseen:
    """A round with this control, whose term is `anchor` plus control times a prediction error."""
    control = float(np.clip(control, -_HUGE, _HUGE))
    control *= evidence.largest_count / evidence.sums.counts.mean
    low, high = sorted(anchor + control * error for error in evidence.error_range)
    return Unseen(control, low, high)


def _plain(terms: Column, options: IntervalOptions) -> Interval:
    if options.method == "gaussian":
        return intervals.gaussian(terms, options.confidence)
    return intervals.bootstrap(terms.values, options.rng, options.confidence)


def _sequence(first: Evidence, second: Evidence | None, confidence: float) -> Interval:
    """A confidence sequence for a policy's value, or for its gain over a second policy.

    It is the overlap of two. The first needs no bound on the weights, since w·(r - lowest) and
    w·(highest - r) are never negative. The second, on w·(r - mean), varies far less.
    """
    (lowest, highest), n = first.reward_range, first.n
    both, span = [first] if second is None else [first, second], highest - lowest
    limits = (lowest, highest) if second is None else (-span, span)
    is_bounded = all(
        e.max_weight < math.inf and e.effective_sample_size >= FEW_ROUNDS and not e.unsupported
        for e in both
    )
    risk = (1 - confidence) * (_UNBOUNDED_SHARE if is_bounded else 1)
    extremes = [each.extremes() for each in both]
    gains, shortfalls = extremes[0]
    if second is not None:  # one's gains and the other's shortfalls estimate span + difference
        gains, shortfalls = gains + extremes[1][1], shortfalls + extremes[1][0]
    above, below = (
        max(0, c.mean - float(margin_of_error(c.standard_error**2, c.mean / n, risk / 2)))
        for c in (gains, shortfalls)
    )
    low, high = limits[0] + above, limits[1] - below
    if is_bounded:
        share = sum(g.mean for g, _ in extremes) / sum(g.mean + s.mean for g, s in extremes)
        means = []
        for each, (gains, shortfalls) in zip(both, extremes, strict=True):
            terms = gains * (1 - share) - shortfalls * share + (lowest + share * span)
            step = span * each.max_weight * each.largest_count / each.sums.counts.mean / n
            means.append((terms, Mean(terms.mean, 0, step * share, step * (1 - share))))
        terms, mean = means[0]
        if second is not None:
            terms, mean = terms - means[1][0], mean.minus(means[1][1])
        ends = mean._replace(variance=terms.standard_error**2).interval(1 - confidence - risk)
        low, high = max(low, float(ends[0])), min(high, float(ends[1]))
    return (low, high) if low <= high else limits  # wrong propensities can cross the ends


def _informative(controls: Column) -> Column | None:
    """None for controls that hardly vary: they would rule out any unseen round."""
    return controls if controls @ controls > 4 else None


def _hull(ends: list[float], lowest: float, highest: float) -> Interval:
    low, high = np.clip([np.nanmin(ends), np.nanmax(ends)], lowest, highest)
    return float(low), float(high)


def _rerun_margin(evidence: Evidence, options: IntervalOptions) -> float:
    """How far one run of a learning agent may lie from the mean of its runs."""
    if len(evidence.reruns) < 2:
        return 0.0
    quantile = special.stdtrit(len(evidence.reruns) - 1, (1 + options.confidence) / 2)
    return float(quantile * statistics.stdev(evidence.reruns))


def _why_wide(evidence: Evidence, width: float, options: IntervalOptions) -> list[str]:
    """The reason for an interval far wider than the spread of the logged rounds suggests."""
    heavy = max(10, evidence.n / 100)
    if options.method != "auto" or not heavy < evidence.max_weight < math.inf:
        return []
    low, high = intervals.gaussian(evidence.unbiased, options.confidence)
    if width < 3 * (high - low):
        return []
    return [
        f"weights can reach {evidence.max_weight:,.0f}, so one round of a kind that the log lacks "
        "could move the estimate far; log more rounds, or explore more"
    ]
