"""`best_arm` for many runs at once, where each run's scores are a column of one table."""

import math

from cbgym.base.arrays import Floats
from cbgym.engine.lanes import WIDTH, if_at_least, kernel, larger, load, splat, store


@kernel
def best_in_columns(scores: Floats, draws: Floats, arms: Floats, ties: Floats) -> None:
    """Fill in each column's best arm, and the number of arms that tie for it.

    `draws` are the uniform numbers that `best_arm` would draw to break a tie.
    """
    zero, one = splat(0.0), splat(1.0)
    for column in range(0, len(draws), WIDTH):
        best, tied = splat(-math.inf), zero
        for arm in range(len(scores)):
            best = larger(load(scores, (arm, column)), best)
        for arm in range(len(scores)):
            tied = tied + if_at_least(load(scores, (arm, column)), best, one, zero)
        # `best_arm` passes over this many of the tied arms, from the last one down.
        passed, left, chosen = load(draws, column) * tied, tied, splat(-1.0)
        for arm in range(len(scores)):
            chosen = chosen + if_at_least(passed, left, zero, one)
            left = left - if_at_least(load(scores, (arm, column)), best, one, zero)
        store(arms, column, chosen)
        store(ties, column, tied)
