"""The arg-max of one draw from each of several Beta distributions, without making most draws.

The narrowest distribution, the favourite, is drawn first. Another arm can only win in its tail
above that draw, where its density lies under an exponential curve of small mass. One uniform
number usually shows that no arm's draw is under its curve. Otherwise one step of rejection
sampling decides. So each arm wins with exactly its true probability.
"""

import math
from typing import Protocol

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Bools, Floats
from cbgym.engine.argmax import best_arm
from cbgym.engine.lanes import (
    WIDTH,
    fma,
    if_at_least,
    kernel,
    load,
    splat,
    store,
    total,
    where,
    with_lane,
)
from cbgym.engine.state import Scratch, compiled, state
from cbgym.engine.vectors import vectors

_A, _B, _START, _RATE, _LOG_CONSTANT = range(5)
_MAX_COUNT = 1e9  # above this, rounding spoils the logarithm of the density


class Betas(Protocol):
    def posterior(self, arm: int) -> tuple[float, float]: ...


@state
class BetaDraws:
    """Above a point x, an arm's curve has the mass exp(-rate·(x - start))."""

    curves: Scratch  # a column for each arm. The start is NaN until the curve is fitted.
    masses: Scratch  # above the favourite's draw. At 1 the curve is no help, so it is not used.
    draws: Scratch

    def argmax(self, betas: Betas, mask: Bools, rng: Generator) -> int:
        """The available arm with the highest draw. Ties break at random."""
        curves, favourite, most, unfitted = self.curves, 0, 0.0, 0
        for arm in range(len(mask)):
            a, b = betas.posterior(arm)
            if curves[_A, arm] != a or curves[_B, arm] != b:
                curves[_A, arm], curves[_B, arm], curves[_START, arm] = a, b, math.nan
            if mask[arm] and a + b >= most:
                favourite, most = arm, a + b
            unfitted += math.isnan(curves[_START, arm])
        if unfitted > math.isnan(curves[_START, favourite]):
            for arm in range(len(mask)):
                if arm != favourite and math.isnan(curves[_START, arm]):
                    self.fit_curve(arm)
        level, coin = self.draw(favourite, rng), rng.random()
        if coin >= _fill_masses(curves, level, favourite, mask, self.masses):
            return favourite
        return self.contest(favourite, level, coin, mask, rng)

    def contest(
        self, favourite: int, level: float, coin: float, mask: Bools, rng: Generator
    ) -> int:
        """The rest of `argmax`. One coin finds the first arm whose draw is under its curve."""
        all_miss, is_beaten = 1.0, False
        for arm in range(len(mask)):
            mass, draw = self.masses[arm], -1.0
            all_miss *= 1 - mass
            if coin >= 1 - all_miss:
                self.draws[arm] = draw
                continue
            draw = self.draw(arm, rng) if mass == 1 else self.draw_tail(arm, level, rng)
            self.draws[arm], is_beaten = draw, is_beaten | (draw >= level)
            coin, all_miss = rng.random(), 1.0
        self.draws[favourite] = level
        return best_arm(self.draws, mask, rng)[0] if is_beaten else favourite

    def draw(self, arm: int, rng: Generator) -> float:
        a, b = self.curves[_A, arm], self.curves[_B, arm]
        return rng.random() if a == 1 and b == 1 else draw_beta(a, b, rng)

    def fit_curve(self, arm: int) -> None:
        """A log-concave density lies under a curve that touches it, here 1.75 deviations up."""
        curves = self.curves
        a, b = curves[_A, arm], curves[_B, arm]
        curves[_START, arm], curves[_RATE, arm] = math.inf, 1.0  # if none fits, the mass is 1
        if a >= 1 and b > 1 and a + b < _MAX_COUNT:
            point = (a + 1.75 * math.sqrt(a * b / (a + b + 1))) / (a + b)
            point = min(point, (a + 0.8 * b) / (a + b))
            rate = (b - 1) / (1 - point) - (a - 1) / point
            if rate > 0:
                curves[_LOG_CONSTANT, arm] = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
                log_mass = self.log_density(arm, point) - math.log(rate)
                curves[_START, arm], curves[_RATE, arm] = point + log_mass / rate, rate

    def draw_tail(self, arm: int, level: float, rng: Generator) -> float:
        """A point from the curve above `level` if it falls under the density too, and else -1."""
        rate, fall = self.curves[_RATE, arm], rng.standard_exponential()
        point: float = level + fall / rate
        if point >= 1:
            return -1.0
        height = rng.random() * self.masses[arm] * rate
        return point if height < math.exp(self.log_density(arm, point) + fall) else -1.0

    def log_density(self, arm: int, point: float) -> float:
        a, b, constant = self.curves[_A, arm], self.curves[_B, arm], self.curves[_LOG_CONSTANT, arm]
        return float(constant + (a - 1) * math.log(point) + (b - 1) * math.log1p(-point))


def beta_draws(n_arms: int) -> BetaDraws:
    return BetaDraws(vectors(5, n_arms), vectors(n_arms), np.zeros(n_arms))


@compiled
def draw_beta(a: float, b: float, rng: Generator) -> float:
    """`rng.beta(a, b)`. For tiny parameters, Numba's own method would retry almost for ever."""
    if a + b < 1e-4:  # Jöhnk's method in logarithms, where its one rejection is too rare to matter
        gap = rng.standard_exponential() / a - rng.standard_exponential() / b
        return 0.5 - 0.5 * math.tanh(gap / 2)
    return rng.beta(a, b)


@kernel
def _fill_masses(curves: Floats, level: float, favourite: int, mask: Bools, out: Floats) -> float:
    """Raise each curve's mass to a bound that is quick to compute, and give their sum."""
    zero, one = splat(0.0), splat(1.0)
    summed = zero
    for arm in range(0, len(mask), WIDTH):
        y = load(curves, (_RATE, arm)) * (splat(level) - load(curves, (_START, arm)))
        root = fma(y, fma(y, splat(1 / 32), splat(1 / 4)), one)  # at most exp(y / 4)
        mass = if_at_least(y, splat(0.5), one / ((root * root) * (root * root)), one)
        mass = with_lane(where(mask, arm, mass, zero), favourite - arm, 0.0)
        store(out, arm, mass)
        summed = summed + mass
    result: float = total(summed)
    return result
