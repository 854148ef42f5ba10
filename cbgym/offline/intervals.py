"""Confidence intervals for the mean of per-round terms, as pure functions of arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from cbgym.base.arrays import Floats
from cbgym.offline.columns import Column

Interval = tuple[float, float]

_RESAMPLES = 2_000
_MAX_GROUPS = 1_000


def gaussian(terms: Floats | Column, confidence: float = 0.95) -> Interval:
    """The mean, plus and minus normal quantiles of its standard error."""
    column = Column.of(terms)
    if (n := column.n) < 2:
        return -math.inf, math.inf
    margin = float(special.ndtri((1 + confidence) / 2)) * math.sqrt(column @ column / (n - 1) / n)
    return column.mean - margin, column.mean + margin


def bootstrap(terms: Floats, rng: np.random.Generator, confidence: float = 0.95) -> Interval:
    """The percentile bootstrap. A long log is resampled as 1,000 random groups of rounds."""
    if len(terms) < 2:
        return -math.inf, math.inf
    groups = rng.permutation(len(terms)) % _MAX_GROUPS
    totals, sizes = np.bincount(groups, terms), np.bincount(groups)
    draws = rng.integers(len(totals), size=(_RESAMPLES, len(totals)))
    means = totals[draws].sum(axis=1) / sizes[draws].sum(axis=1)
    low, high = np.quantile(means, [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(low), float(high)


class Unseen(NamedTuple):
    """A round that could have been logged: its control, and its lowest and highest term."""

    control: float
    low: float
    high: float


def likelihood(
    terms: Column, controls: Column | None, unseen: Sequence[Unseen], confidence: float = 0.95
) -> Interval:
    """Empirical likelihood (Karampatziakis, Langford and Mineiro 2020), in its Cressie-Read form.

    It is the range of the mean term over all plausible reweightings of the log under which the
    controls (w - 1, for one policy) average 0. The log is first given one `unseen` round, so a
    heavy weight or a rare reward that happens to be absent still widens the interval. With the
    squared distance as the measure of plausibility, each end is a regression on the control.
    """
    n = terms.n
    moments = _Moments(n, 0.0, terms.mean, 0.0, 0.0, terms @ terms)
    if controls is not None:
        moments = moments._replace(c=controls.mean, cc=controls @ controls, cx=controls @ terms)
    balancing = max(unseen) if moments.c < 0 else min(unseen)
    budget = special.stdtrit(n, (1 + confidence) / 2) ** 2 / (n + 1)
    budget += moments.regress(balancing.control, 0.0)[2]

    def ends(control: float, term: float, side: int) -> list[float]:
        centre, variance, misfit = moments.regress(control, term)
        return [centre + side * math.sqrt(variance * (budget - misfit))] if misfit <= budget else []

    return (
        min(end for control, low, _ in unseen for end in ends(control, low, -1)),
        max(end for control, _, high in unseen for end in ends(control, high, 1)),
    )


class _Moments(NamedTuple):
    """The count, the means of control and term, and their centred sums of products."""

    n: int
    c: float
    x: float
    cc: float
    cx: float
    xx: float

    def regress(self, control: float, term: float) -> tuple[float, float, float]:
        """With one more round: the term at control 0, its variance, and its squared distance."""
        n, c, x, cc, cx, xx = self
        if abs(control) > 1:  # a tilt changes nothing below, but keeps huge weights from cancelling
            tilt = term / control
            x, cx, xx, term = x - tilt * c, cx - tilt * cc, xx - tilt * (2 * cx - tilt * cc), 0.0
        dc, dx, share = control - c, term - x, n / (n + 1)
        c, x = c + dc / (n + 1), x + dx / (n + 1)
        cc, cx, xx = cc + share * dc * dc, cx + share * dc * dx, xx + share * dx * dx
        if cc <= 0:
            return x, xx / (n + 1), math.inf if c else 0.0
        return x - c * cx / cc, max(0.0, xx - cx * cx / cc) / (n + 1), c * c * (n + 1) / cc
