"""`compare_arms`: which variant won an A/B test, or which arm a bandit's log shows to be better."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbgym.base.arguments import flag, fraction
from cbgym.base.arrays import Floats
from cbgym.features.tables.messages import first_few
from cbgym.logs.arms import Arm, places_among
from cbgym.logs.errors import LogError
from cbgym.logs.files import read_log
from cbgym.logs.log import NO_PROPENSITIES, NO_PROPENSITY_COLUMN, Log
from cbgym.logs.scan import LogScan
from cbgym.offline.evaluator import possible_rewards
from cbgym.offline.evidence import PROPENSITY_ROUNDING, STANDARD_ERRORS
from cbgym.offline.intervals import Interval
from cbgym.offline.sequences import Mean

_CONTROLS = ("control", "baseline", "original")
_FEW_ROUNDS = 10  # the extremes of so few rewards show about half of their range


class ArmSums(NamedTuple):
    """Sums over each arm's rounds, with weights w that are all 1 in an A/B test.

    Where visitors keep their arm, `squares` and `heaviest` take each visitor's rounds as one.

    Attributes:
        weight: Σ w.
        mean: Σ w·r / Σ w.
        squares: Σ w²·(r - mean)².
        heaviest: The largest w.
        unseen: The share of rounds in which, it seems, the arm had no real chance to be played.
    """

    weight: Floats
    mean: Floats
    squares: Floats
    heaviest: Any = 1.0
    unseen: Any = 0.0


def compare_arms(
    log: Any,
    control: Arm | None = None,
    *,
    confidence: float = 0.95,
    reward_range: Interval | None = None,
    weighted: bool | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Each arm's mean reward, and its lift over a control, with intervals and a verdict.

    The intervals hold for all arms together, however often you look, so a test may stop as soon as
    a verdict is clear.

    Args:
        log: A `Log`, or anything that `read_log` takes. It needs no propensities.
        control: The arm to compare with. By default the one called control, baseline or original,
            or else the first.
        confidence: How often no verdict is ever wrong.
        reward_range: The lowest and highest possible reward; by default as in `evaluate`.
        weighted: Whether to weight rounds by 1 / propensity. By default that is done where the
            logger may have given the arms different kinds of rounds.
        **reading: Options for `read_log`, such as `action=` and `reward=`.

    Returns:
        A row for each arm, the control first: `mean`, `low`, `high`; `lift` (the mean minus the
        control's), `lift_low`, `lift_high`; and the `verdict`: `"better"`, `"worse"` or
        `"unclear"`. `attrs` holds the `control`, each arm's `rounds` and the `notes`.

    >>> test = {"variant": ["A", "B"] * 500, "click": [0, 1, 0, 0] * 250}
    >>> compare_arms(test, control="A")["verdict"].to_dict()
    {'A': 'unclear', 'B': 'better'}
    """
    fraction("confidence", confidence)
    log = _read(log, reading)
    base, notes = _place_of(control, log.arms), list(log.notes)
    rounds = np.bincount(log.actions, log.counts, log.n_arms).round().astype(np.int64)
    if weighted is None:
        weighted = _needs_weights(log)
    elif flag("weighted", weighted) and log.estimated:
        raise ValueError("weighted=True needs the propensities, and the log has none")
    if weighted:
        notes.append("rounds are weighted by 1 / propensity, since the logger's choice varied")
    by_visitor = _visitors_keep_their_arm(log)
    if by_visitor:
        notes.append("visitors keep their arm, so the intervals count each one's rows together")
    ends, is_known = possible_rewards(log, reward_range)
    if not is_known:
        margin = (ends[1] - ends[0]) * _FEW_ROUNDS / len(log)
        ends = ends[0] - margin * (ends[0] != 0), ends[1] + margin * (ends[1] != 0)

    risk, totals = 1 - confidence, _totals(log, weighted, by_visitor)
    low, high = mean_intervals(totals, ends, risk)
    others, controls = totals, ArmSums(*(np.broadcast_to(x, log.n_arms)[base] for x in totals))
    if not log.offers.are_complete:
        notes.append("each lift is over the rounds in which the arm and the control were available")
        has_control = log.offers.rows_of(np.full(len(log), base)) >= 0
        part = log[has_control] if has_control.any() else log
        others, controls = (_totals(part, weighted, by_visitor, arm) for arm in (None, base))
    lifts = np.array(lift_intervals(others, controls, ends, risk))
    lifts[:, base] = 0
    columns = {"mean": totals.mean, "low": low, "high": high}
    table = pd.DataFrame(columns, pd.Index(log.arms, name="arm"))
    table[["lift", "lift_low", "lift_high"]] = lifts.T
    table["verdict"] = np.select([lifts[1] > 0, lifts[2] < 0], ["better", "worse"], "unclear")
    table = table.iloc[np.argsort(np.arange(log.n_arms) != base, kind="stable")]
    counted = dict(zip(log.arms, rounds.tolist(), strict=True))
    table.attrs = {"control": log.arms[base], "rounds": counted, "notes": notes}
    return table


def mean_intervals(totals: ArmSums, ends: Interval, risk: float) -> tuple[Floats, Floats]:
    """Intervals for all arms' means together. Arms are on the last axis."""
    means, below, above = _means(totals, ends)
    low, high = means.interval(risk / totals.mean.shape[-1])
    return np.fmax(low - below, ends[0]), np.fmin(high + above, ends[1])


def lift_intervals(
    totals: ArmSums, controls: ArmSums, ends: Interval, risk: float
) -> tuple[Floats, Floats, Floats]:
    """Each arm's mean minus the control's, and intervals for all of those together."""
    means, below, above = _means(totals, ends)
    base, base_below, base_above = _means(controls, ends)
    lifts, span = means.minus(base), ends[1] - ends[0]
    low, high = lifts.interval(risk / (totals.mean.shape[-1] - 1))
    low, high = low - below - base_above, high + above + base_below
    return lifts.value, np.fmax(low, -span), np.fmin(high, span)


def _means(totals: ArmSums, ends: Interval) -> tuple[Mean, Floats, Floats]:
    """The means, and how far down and up the unseen rounds could move them."""
    weight = np.where(totals.weight > 0, totals.weight, np.nan)
    down, up, share = totals.mean - ends[0], ends[1] - totals.mean, totals.heaviest / weight
    means = Mean(totals.mean, totals.squares / weight**2, share * down, share * up)
    return means, totals.unseen * down, totals.unseen * up


def _totals(log: Log, weighted: bool, by_visitor: bool, only: int | None = None) -> ArmSums:
    """Each arm's sums. With `only`, that one arm's sums over the rounds that offer each arm."""
    rounds: Any = slice(None)
    arms = log.actions
    if only is not None:
        played = np.flatnonzero(arms == only)
        places, arms = log.offers[played].by_round().nonzero()
        rounds = played[places]

    def by_arm(values: Floats) -> Any:
        return np.bincount(arms, values, log.n_arms).astype(float)

    counts = np.ones(len(log)) if log.counts is None else log.counts
    weights = (counts / log.probabilities if weighted else counts)[rounds]
    rewards, weight, unseen = log.rewards[rounds], by_arm(weights), 0.0
    mean = by_arm(weights * rewards) / np.where(weight > 0, weight, np.nan)
    if weighted:  # each arm's weights add up to the rounds that offer it, except for chance
        offered = np.bincount(log.offers.menus, counts, log.offers.table.shape[0])
        offered = np.maximum(offered @ log.offers.table.astype(bool), 1e-300)
        chance = STANDARD_ERRORS * np.sqrt(by_arm(weights**2)) + PROPENSITY_ROUNDING * offered
        unseen = np.where(offered - weight > chance, 1 - weight / offered, 0)  # type: ignore[assignment]
    errors = weights * (rewards - mean[arms])
    if by_visitor and log.visitors is not None:
        groups, pairs = pd.factorize(log.visitors[rounds] * log.n_arms + arms)
        arms = pairs % log.n_arms
        errors, weights = (np.bincount(groups, x).astype(float) for x in (errors, weights))
    squares, heaviest = by_arm(errors**2), np.zeros(log.n_arms)
    np.maximum.at(heaviest, arms, weights)
    return ArmSums(weight, mean, squares, heaviest, unseen)


def _visitors_keep_their_arm(log: Log) -> bool:
    """Whether arms were drawn once for each visitor, so that a visitor's rows are not independent.

    Take the rows in which a visitor comes again and meets their first arm, weighted by
    1 / propensity. With a new draw each time, those weights add up to the number of returns. With
    one draw, they add up to the weight of all returns. The nearer of the two decides.
    """
    if log.visitors is None:
        return False
    _, first, visitors = np.unique(log.visitors, return_index=True, return_inverse=True)
    shares = np.bincount(log.actions) / len(log)
    weights = 1 / (shares[log.actions] if log.estimated else log.probabilities)
    weights[first] = 0
    same = weights[log.actions == log.actions[first][visitors]].sum()
    return bool(same > (len(log) - len(first) + weights.sum()) / 2)


def _needs_weights(log: Log) -> bool:
    """Whether an arm's propensity varies, and the context or its rewards show that this matters.

    A bandit that sees no context needs no weights, and they would cost it most of its precision.
    """
    if log.estimated:
        return False
    columns = pd.DataFrame({"p": log.probabilities, "reward": log.rewards})
    p, rewards = (columns - columns.groupby(log.actions).transform("mean")).to_numpy().T
    if (abs(p) <= PROPENSITY_ROUNDING * log.probabilities).all():
        return False
    if log.has_context or log.positions is not None:
        return True
    both, p, rewards = (np.bincount(log.actions, x) for x in (p * rewards, p**2, rewards**2))
    return bool((both**2 * np.bincount(log.actions) > 9 * p * rewards).any())


def _read(source: Any, reading: dict[str, Any]) -> Log:
    """The log. Of lists, only the first slots: there each arm had the same chance to be seen."""
    if isinstance(source, Log | LogScan):
        if reading:
            raise ValueError(f"a log that is already read takes no {', '.join(reading)}")
        log = source.whole if isinstance(source, LogScan) else source
    else:
        try:
            log = read_log(source, **reading)
        except LogError as error:
            if NO_PROPENSITIES not in str(error):
                raise
            is_table = NO_PROPENSITY_COLUMN in str(error)
            guesses = (
                {"probability": 1.0, "context": []}
                if is_table
                else {"estimate_probabilities": True}
            )
            log = read_log(source, **reading | guesses)
            log.estimated, log.notes = True, [n for n in log.notes if not n.startswith("context,")]
    if log.n_arms < 2:
        raise ValueError(f"there is only the arm {log.arms[0]!r}, so there is nothing to compare")
    if len(log) == log.n_arms and log.counts is None and log.rewards.max() > 1 and log.estimated:
        raise ValueError("the table has a row for each arm; it needs a row for each visitor")
    if log.totals_column and log.counts is None and log.rewards.max() > 1:
        raise ValueError(
            f"the column {log.totals_column!r} shows that a row adds up many visitors, and the "
            "table needs a row for each visit. If it has that, remove or rename the column"
        )
    if log.slots is not None:
        log = log.as_single_rounds(log.slots == 0)
        log.positions = None
        log.notes.append("arms are compared in the first slot of each list")
    return log


def _place_of(control: Arm | None, arms: list[Arm]) -> int:
    names = [str(arm).strip().lower() for arm in arms]
    if control is None:
        return next((names.index(name) for name in _CONTROLS if name in names), 0)
    if (place := int(places_among(arms, [control])[0])) >= 0:
        return place
    if names.count(name := str(control).strip().lower()) != 1:
        raise ValueError(f"the control {control!r} is not among the arms: {first_few(arms)}")
    return names.index(name)
