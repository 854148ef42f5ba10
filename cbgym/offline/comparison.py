"""Several policies scored on the same rounds: those that none of them was fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cbgym.base.arrays import Bools
from cbgym.features.tables.messages import first_few
from cbgym.logs.arms import places_among
from cbgym.logs.log import Log
from cbgym.logs.scan import LogScan
from cbgym.offline.agents import is_agent, is_bandit
from cbgym.offline.estimate import Estimate
from cbgym.offline.evaluator import FIXED, Evaluator
from cbgym.offline.evidence import Evidence, pooled
from cbgym.offline.list_evaluator import ListEvaluator
from cbgym.offline.policies import is_by_round
from cbgym.spaces import kind_of


class NoNewRoundsError(ValueError):
    """Every round of a log is one that an agent was fitted to."""


class Comparison:
    """The evidence for some policies, gathered from a log or from the parts of a scanned one.

    `options` are those of `evaluate`.
    """

    def __init__(self, log: Log | LogScan, policies: Sequence[Any], **options: Any) -> None:
        if not isinstance(log, Log | LogScan):
            raise ValueError(f"log must be a Log, not {type(log).__name__}; see read_log")
        self._policies, self._options = list(map(_with_names, policies)), options
        self._caveats: list[list[str]] = [[] for _ in policies]
        self._evidence: list[Evidence] = []
        if not (isinstance(log, LogScan) and self._gather_parts(log)):
            self._gather(log.whole if isinstance(log, LogScan) else log)

    def estimate(
        self, policy: int, baseline: int | None = None, confidence: float | None = None
    ) -> Estimate:
        """The value of the policy at this place, or its gain over another."""
        other = None if baseline is None else self._evidence[baseline]
        found = self._evaluator.estimate(self._evidence[policy], other, confidence)
        caveats = self._caveats[policy] + ([] if baseline is None else self._caveats[baseline])
        return replace(found, warnings=(*found.warnings, *caveats))

    def _gather(self, log: Log) -> None:
        policies, options, n = self._policies, dict(self._options), len(log)
        if all(map(_goes_by_name, [*policies, options.get("reward_model")])):
            log = log.with_unplayed_arms(
                arm for policy in policies for arm in _arms_of(policy, log)
            )
        is_new = np.ones(n, bool)
        for policy, caveats in zip(policies, self._caveats, strict=True):
            caveats[:] = _missing_arms(policy, log) + _missing_columns(policy, log)
            if (learned := log.learned_by(policy)).any():
                is_new &= ~learned
                caveats.append(
                    f"the agent was fitted to {learned.sum():,} of these rounds, so they are not "
                    "scored"
                )
        if not is_new.any():
            raise NoNewRoundsError(
                "the agent was fitted to all of these rounds, so its score on them would be too "
                "high; fit it to one part of log.split(), or evaluate it on a later log"
            )
        if not is_new.all():
            by_list = is_new if log.slots is None else is_new[log.slots == 0]
            policies = [_take(policy, by_list) for policy in policies]
            log, options["reward_model"] = log[is_new], _take(options.get("reward_model"), is_new)
        self._evaluator = (Evaluator if log.slots is None else ListEvaluator)(log, **options)
        self._evidence = list(map(self._evaluator.evidence, policies))

    def _gather_parts(self, scan: LogScan) -> bool:
        """Pool the evidence part by part. False if this comparison needs the whole log at once."""
        options, policies = self._options, self._policies
        if not (
            scan.has_parts
            and options.get("estimator", "dr") in FIXED
            and options.get("interval") != "bootstrap"
            and not is_by_round(options.get("reward_model"), scan.n_rounds)
            and all(_reads_parts_alike(policy, scan.n_rounds) for policy in policies)
        ):
            return False
        for part in scan.parts():
            if any(part.learned_by(policy).any() for policy in policies):
                return False  # some of those rounds may be hidden where two parts meet
            self._evaluator = Evaluator(part, **options)
            found = list(map(self._evaluator.evidence, policies))
            self._evidence = pooled(self._evidence, found) if self._evidence else found
        self._caveats = [
            _missing_arms(policy, part) + _missing_columns(policy, part) for policy in policies
        ]
        return True


def _with_names(policy: Any) -> Any:
    """An agent on hashed features, as an earlier service ran, is read through a `Bandit`."""
    space = getattr(policy, "observation_space", None)
    if space is None or kind_of(space) != "hashed":
        return policy
    from cbgym.bandit.bandit import Bandit  # loads the compiler

    return Bandit.wrap(policy)


def _goes_by_name(policy: Any) -> bool:
    """Whether a policy knows arms by name, so that it is still valid when the log gains arms."""
    if policy is None or isinstance(policy, str | Mapping):
        return True
    return is_bandit(policy) or getattr(policy, "arms", None) is not None


def _arms_of(policy: Any, log: Log) -> list[Any]:
    if not is_agent(policy):
        return []
    return list(policy.arms) if is_bandit(policy) else log.arms_of(policy)[0]


def _missing_arms(policy: Any, log: Log) -> list[str]:
    """A caveat about the agent's arms that the log lacks, unless it lists the available arms."""
    arms = _arms_of(policy, log) if log.offers.are_complete else []
    absent = [arms[place] for place in np.flatnonzero(places_among(log.arms, arms) < 0)]
    if not absent:
        return []
    return [
        f"the log does not have these arms, so the agent was not offered them: {first_few(absent)}"
    ]


def _missing_columns(policy: Any, log: Log) -> list[str]:
    """A caveat about the columns that a `Bandit` relies on and the log lacks."""
    if not is_bandit(policy) or not policy.columns:
        return []
    sample = log[:: len(log) // 1000 + 1].named
    lacking = policy.missing({sample.names[feature]: 1 for feature in np.unique(sample.ids)})
    if lacking == policy.columns:
        raise ValueError(
            f"the bandit learned from the columns {first_few(lacking)}, and the log's context "
            "has none of them; see log.notes"
        )
    return [f"the log lacks columns that the bandit uses: {first_few(lacking)}"] if lacking else []


def _reads_parts_alike(policy: Any, n: int) -> bool:
    """Whether a policy gives the same answers on each part of a log as on the whole log.

    Functions and new agents do not: they read `log.contexts`, which is scaled by the whole log.
    """
    if is_agent(policy):
        return _goes_by_name(policy) or not getattr(policy, "n_inputs", True)
    return not callable(policy) and not is_by_round(policy, n)


def _take(values: Any, rows: Bools) -> Any:
    """The entries for these rounds, if there is one for each round."""
    if not is_by_round(values, len(rows)):
        return values
    return values.iloc[rows] if hasattr(values, "iloc") else np.asarray(values)[rows]
