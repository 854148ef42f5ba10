"""Paired comparisons. Agents under one seed meet the same rounds, so much of the luck cancels."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cbgym.base.arguments import choice
from cbgym.base.arrays import Floats
from cbgym.results.curves import mean_interval, standard_error

if TYPE_CHECKING:
    import pandas as pd


def loss_sign(metric: str, higher_is_better: bool | None) -> int:
    """1 if a lower value of the metric is better, and else -1."""
    if higher_is_better is None:
        higher_is_better = metric == "reward"
    return -1 if higher_is_better else 1


def compare(
    finals: Mapping[str, Mapping[int, float]], baseline: str | None, sign: int
) -> "pd.DataFrame":
    """The table of `Results.compare`, from each agent's value under each seed."""
    import pandas as pd

    tests = len(finals) - 1 if baseline is not None else math.comb(len(finals), 2)
    if baseline is None:
        losses = {label: sign * np.mean(list(own.values())) for label, own in finals.items()}
        baseline = min(losses, key=lambda label: (np.isnan(losses[label]), losses[label]))
    others = dict(finals)
    base = others.pop(choice("agent", baseline, finals))
    rows = [
        (baseline, *_test(np.array([own[s] - base[s] for s in own if s in base]), tests, sign))
        for own in others.values()
    ]
    columns = ["baseline", "difference", "low", "high", "p_value", "seeds", "verdict"]
    return pd.DataFrame(rows, pd.Index(list(others), name="agent"), columns)


def _test(differences: Floats, tests: int, sign: int) -> tuple[object, ...]:
    from scipy.special import stdtr

    n = len(differences)
    if n < 2 or not np.isfinite(differences).all():
        return differences.mean() if n else np.nan, np.nan, np.nan, np.nan, n, "unclear"
    mean, low, high = mean_interval(differences, 0.05 / tests)
    error = standard_error(differences)
    p_value = 2 * stdtr(n - 1, -abs(mean) / error) if error else float(mean == 0)
    verdict = "unclear" if low <= 0 <= high else "worse" if sign * mean > 0 else "better"
    return mean, low, high, min(1.0, tests * float(p_value)), n, verdict
