"""How soon `compare_arms` decides, and how often it errs. Prints the table in docs/ab-tests.md.

python scripts/ab_tests.py [TESTS]

Many tests are simulated at once, so this calls the function behind `compare_arms` on their totals.
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from cbgym.offline.arm_comparison import ArmSums, lift_intervals

LOOK = 100  # visitors between looks
VISITORS = 100_000  # in a whole test


def looks(
    rates: Sequence[float], split: Sequence[float] | str, tests: int, visitors: int, revenue: bool
) -> Iterator[np.ndarray]:
    """After each look, the verdict on every arm but the first in every test: -1, 0 or 1."""
    rng, k = np.random.default_rng(0), len(rates)
    counts, clicks, sums, squares = np.zeros((4, tests, k))
    largest, rows = np.ones((tests, 1)), np.arange(tests)[:, None]
    for _ in range(visitors // LOOK):
        for size in [10] * (LOOK // 10) if split == "thompson" else [LOOK]:
            if split == "thompson":  # one draw from the posterior serves ten visitors
                draws = rng.beta(1 + clicks, 1 + counts - clicks)
                arms = draws.argmax(axis=1)[:, None].repeat(size, 1)
            else:
                arms = rng.choice(k, (tests, size), p=np.divide(split, sum(split)))
            rewards = 1.0 * (rng.random(arms.shape) < np.take(rates, arms))
            rewards *= rng.lognormal(3, 1.5, arms.shape) if revenue else 1
            for total, values in [
                (counts, rewards >= 0),
                (clicks, rewards > 0),
                (sums, rewards),
                (squares, rewards**2),
            ]:
                added = np.bincount((rows * k + arms).ravel(), values.ravel(), tests * k)
                total += added.reshape(tests, k)
            largest = np.maximum(largest, rewards.max(axis=1, keepdims=True))
        means = sums / np.where(counts > 0, counts, np.nan)
        totals = ArmSums(counts, means, (squares - sums * means).clip(min=0))
        controls = ArmSums(*(column[..., :1] for column in totals[:3]))
        _, low, high = lift_intervals(totals, controls, (0, largest), 0.05)
        yield (1 * (low > 0) - (high < 0))[:, 1:]


def median_visitors(rates: Sequence[float], tests: int) -> float:
    """The median number of visitors until the last arm beats the first, with an even split."""
    is_done = np.zeros(tests, bool)
    for look, verdicts in enumerate(looks(rates, [1] * len(rates), tests, VISITORS, False), 1):
        is_done |= verdicts[:, -1] > 0
        if is_done.mean() > 0.5:
            return look * LOOK
    return np.inf


def false_alarms(
    rate: float, split: Sequence[float] | str, tests: int, visitors: int, revenue: bool = False
) -> float:
    """The share of tests of equal arms in which any look gives any verdict."""
    rates = [rate] * (4 if split == "thompson" else len(split))
    return float(np.any(list(looks(rates, split, tests, visitors, revenue)), axis=(0, 2)).mean())


if __name__ == "__main__":
    tests = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Arms | Split | Result |\n|---|---|--:|")
    for rates in ([0.05, 0.065], [0.05, 0.05, 0.055, 0.065]):
        name, median = ", ".join(f"{rate:.1%}" for rate in rates), median_visitors(rates, tests)
        print(f"| {name} | Even | The last is better after a median of {median:,} visitors |")
    for name, split_name, rate, split in [
        ("Four at 5%", "Even", 0.05, [1] * 4),
        ("Four at 5%", "Thompson sampling", 0.05, "thompson"),
        ("Four at 50%", "Thompson sampling", 0.5, "thompson"),
        ("Two at 1%", "95 to 5", 0.01, [95, 5]),
        ("Two with 5% buyers and lognormal revenue", "90 to 10", 0.05, [9, 1]),
    ]:
        share = false_alarms(rate, split, tests, VISITORS, "revenue" in name)
        print(f"| {name} | {split_name} | False alarms in {share:.1%} of tests |", flush=True)
