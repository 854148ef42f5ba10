"""How often 95% intervals hold on simulated logs of lists. Prints the table in docs/rankings.md.

python scripts/list_coverage.py [LOGS]
"""

import sys
import warnings
from itertools import permutations
from typing import NamedTuple

import numpy as np

import cbgym

N_ARMS, N_SLOTS = 6, 3
ATTRACTION = np.array([[0.5, 0.4, 0.3, 0.2, 0.1, 0.05], [0.05, 0.3, 0.1, 0.5, 0.2, 0.4]])
UNIFORM = np.full((2, N_ARMS), 1 / N_ARMS)
SKEWED = np.array([[0.4, 0.05, 0.25, 0.1, 0.1, 0.1], [0.1, 0.1, 0.05, 0.25, 0.4, 0.1]])
SOFT = ATTRACTION**2 / (ATTRACTION**2).sum(axis=1, keepdims=True)
BEST = np.argsort(-ATTRACTION)[:, :N_SLOTS]


def click_rates(clicks: str, attraction: np.ndarray) -> np.ndarray:
    """Each slot's chance of a click, from the attractions of the arms shown."""
    if clicks == "cascade":
        return attraction * np.cumprod(1 - attraction, axis=-1) / (1 - attraction)
    if clicks == "choice":  # one arm at most is taken, so lower slots take clicks from higher ones
        return attraction / (0.3 + attraction.sum(axis=-1, keepdims=True))
    return attraction * [1, 0.6, 0.4] * (0.05 if clicks == "rare" else 1)


def chances(shares: np.ndarray) -> np.ndarray:
    """Each slot's probability given the slots before it, from the shares of the arms shown."""
    return shares / (1 - shares.cumsum(axis=-1) + shares)


def simulate(clicks: str, logger: np.ndarray, n: int, seed: int) -> cbgym.Log:
    """Two kinds of user. One draw decides all of a list's clicks, so its slots are dependent."""
    rng = np.random.default_rng(seed)
    users, luck = rng.integers(2, size=(n, 1)), rng.random((n, 1))
    lists = np.argsort(rng.exponential(size=(n, N_ARMS)) / logger[users[:, 0]])[:, :N_SLOTS]
    rates = click_rates(clicks, ATTRACTION[users, lists])
    ends = rates.cumsum(axis=1) if clicks in ("cascade", "choice") else rates
    rewards = (ends - rates <= luck) & (luck < ends)
    return cbgym.Log(users, lists, rewards, chances(logger[users, lists]), N_ARMS)


def true_value(clicks: str, policy: np.ndarray) -> float:
    """A policy's expected clicks, summed over every list for each kind of user."""
    users, lists = np.arange(2)[:, None], np.array(list(permutations(range(N_ARMS), N_SLOTS)))
    if policy.dtype.kind == "i":
        return float(click_rates(clicks, ATTRACTION[users, policy]).sum() / 2)
    totals = click_rates(clicks, ATTRACTION[:, lists]).sum(axis=-1)
    return float((chances(policy[:, lists]).prod(axis=-1) * totals).sum() / 2)


class Case(NamedTuple):
    clicks: str
    logger: np.ndarray
    policy: np.ndarray
    depends_on: str
    n: int = 3000

    def coverage(self, logs: int) -> list[float]:
        """The coverage of DR, of IPS and of the gain over the logger; then DR's mean width."""
        truth, results = true_value(self.clicks, self.policy), []
        gain = truth - true_value(self.clicks, self.logger)
        for seed in range(logs):
            log = simulate(self.clicks, self.logger, self.n, seed)
            policy = self.policy[log.contexts[log.slots == 0, 0].astype(int)]
            with warnings.catch_warnings(action="ignore"):
                found = [
                    cbgym.evaluate(log, policy, depends_on=self.depends_on, **options)
                    for options in ({}, {"estimator": "ips"}, {"baseline": "logger"})
                ]
            held = [e.low <= x <= e.high for e, x in zip(found, (truth, truth, gain), strict=True)]
            results.append([*held, found[0].high - found[0].low])
        return np.mean(results, axis=0).tolist()


CASES = {
    "Cascade, uniform logger, fixed lists": Case("cascade", UNIFORM, BEST, "above"),
    "Cascade, skewed logger, random lists": Case("cascade", SKEWED, SOFT, "above"),
    "Cascade, skewed logger, fixed lists, 300 lists": Case("cascade", SKEWED, BEST, "above", 300),
    "Position bias, uniform logger, fixed lists": Case("position", UNIFORM, BEST, "position"),
    "Position bias, skewed logger, random lists": Case("position", SKEWED, SOFT, "position"),
    "Position bias, 2% clicks, skewed logger, fixed lists": Case("rare", SKEWED, BEST, "above"),
    "One choice from the list, skewed logger, random lists": Case("choice", SKEWED, SOFT, "list"),
}

if __name__ == "__main__":
    print("| Log and policy | `depends_on` | DR | IPS | Gain over logger | Width of DR's |")
    print("|---|---|--:|--:|--:|--:|")
    for name, case in CASES.items():
        *shares, width = case.coverage(int(sys.argv[1]) if sys.argv[1:] else 200)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f'| {name} | `"{case.depends_on}"` | {cells} | {width:.2f} |', flush=True)
