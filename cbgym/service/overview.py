"""The numbers on the dashboard. The database adds them up from the log, so they equal it."""

import math
from typing import Any, NamedTuple

from cbgym.logs.database.connection import Connection
from cbgym.logs.database.schema import Facts
from cbgym.offline.sequences import Mean

WINDOW = 1_000_000  # the most decisions that are looked at: the latest final ones
MAX_ARMS = 20
MAX_POINTS = 100
_STEPS = 1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400  # in seconds


class Sums(NamedTuple):
    """Over rounds with a reward r and a weight w: 1/p if the baseline was played, and else 0."""

    n: float
    r: float
    rr: float
    w: float
    wr: float
    wrr: float
    ww: float
    wwr: float
    wwrr: float


def estimate_lift(sums: Sums, heaviest: float, lowest: float, highest: float) -> dict[str, float]:
    """The mean reward minus the baseline's self-normalised estimate, with a 95% interval.

    The interval is a confidence sequence, because people watch the page. By the delta method, a
    round's error is (r - mean) / n - w (r - baseline) / Σ w.
    """
    mean, baseline = sums.r / sums.n, sums.wr / sums.w
    own = (sums.rr - sums.n * mean**2) / sums.n**2
    weighted = (sums.wwrr - 2 * baseline * sums.wwr + baseline**2 * sums.ww) / sums.w**2
    shared = (sums.wrr - baseline * sums.wr) / (sums.n * sums.w)
    fall = (mean - lowest) / sums.n + heaviest * (highest - baseline) / sums.w
    rise = (highest - mean) / sums.n + heaviest * (baseline - lowest) / sums.w
    lift = Mean(mean - baseline, max(0.0, own + weighted - 2 * shared), fall, rise)
    low, high = lift.interval(risk=0.05)
    return {
        "rounds": sums.n,
        "baseline": baseline,
        "lift": lift.value,
        "low": max(float(low), lowest - highest),
        "high": min(float(high), highest - lowest),
    }


def overview(db: Connection) -> dict[str, Any]:
    """Rewards over time, arms' shares, the lift over the caller's own choice, and latency."""
    joined = Facts.read(db)["joined"]
    rounds = (
        f"FROM decisions WHERE number > {joined - WINDOW} AND number <= {joined} AND active = 1"
    )
    n, mean, missing, first, last, lowest, highest = db.rows(
        "SELECT count(*), avg(reward), sum(1 - rewarded), min(time), max(time), min(reward), "
        f"max(reward) {rounds}"
    )[0]
    found = {
        "rounds": n,
        "mean_reward": mean,
        "missing": missing or 0,
        "is_whole": joined <= WINDOW,
    }
    found |= {"series": [], "arms": [], "lift": None, "latency": _latency(db)}
    if not n:
        return found
    step = next((step for step in _STEPS if last - first < step * MAX_POINTS), _STEPS[-1])
    found["series"] = db.rows(
        f"SELECT round(time / {step} - 0.499999) * {step}, count(*), avg(reward) {rounds} "
        "GROUP BY 1 ORDER BY 1"
    )
    found["arms"] = db.rows(
        f"SELECT arm, count(*), avg(reward) {rounds} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {MAX_ARMS}"
    )
    *sums, heaviest = db.rows(
        "SELECT count(*), sum(r), sum(r * r), sum(w), sum(w * r), sum(w * r * r), sum(w * w), "
        "sum(w * w * r), sum(w * w * r * r), max(CASE WHEN floor > 0 THEN 1 / floor ELSE w END) "
        f"FROM (SELECT reward AS r, baseline / probability AS w, floor {rounds} "
        "AND baseline IS NOT NULL) AS rounds"
    )[0]
    if sums[3] and lowest < highest:
        found["lift"] = estimate_lift(Sums(*sums), heaviest, lowest, highest)
    return found


def _latency(db: Connection) -> list[dict[str, Any]]:
    """For each route, the ends of the buckets that hold its median and its 99th percentile."""
    buckets: dict[str, list[tuple[float, int]]] = {}
    query = "SELECT route, bound, sum(count) FROM requests GROUP BY 1, 2 ORDER BY 1, 2"
    for route, bound, count in db.rows(query):
        buckets.setdefault(route, []).append((bound, int(count)))
    failed = dict(db.rows("SELECT route, sum(count) FROM requests WHERE status >= 400 GROUP BY 1"))

    def quantile(counts: list[tuple[float, int]], share: float) -> float | None:
        left = share * sum(count for _, count in counts)
        for bound, count in counts:
            if (left := left - count) <= 0:
                return bound if bound < math.inf else None
        return None

    return [
        {
            "route": route,
            "requests": sum(count for _, count in counts),
            "failed": int(failed.get(route, 0)),
            "p50": quantile(counts, 0.5),
            "p99": quantile(counts, 0.99),
        }
        for route, counts in buckets.items()
    ]
