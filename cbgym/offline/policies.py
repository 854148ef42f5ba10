"""A fixed policy, however it is given, as its probabilities in the log's rounds."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.logs.arms import number_arms, places_among
from cbgym.logs.errors import LogError, require
from cbgym.logs.log import Log
from cbgym.offline import agents
from cbgym.offline.blocks import PolicyBlock, slices

_ROUNDING = 1e-3


def policy_blocks(
    log: Log, policy: Any, seed: int | None = 0, contexts: Singles | None = None
) -> Iterator[PolicyBlock]:
    """The probabilities with which `policy` plays each arm, for one block of rounds at a time."""
    if not agents.is_agent(policy):
        found = _given(log, policy)
    elif agents.is_bandit(policy):
        found = agents.ask_bandit(log, policy)
    elif agents.is_uniform(policy) and ((places := log.arms_of(policy)[1]) >= 0).any():
        found = _in_every_round(log, (places >= 0) / np.count_nonzero(places >= 0))
    else:
        found = agents.ask_agent(log, agents.independent_copy(policy, seed), contexts)
    for block in found:
        try:
            check_distributions(block.table)
        except LogError as error:
            place = np.argmax(block.all_lines() == error.row)
            raise LogError(error.cause, int(np.arange(len(log))[block.rounds][place])) from None
        yield block


def is_by_round(policy: Any, n: int) -> bool:
    """Whether this policy or reward model has an entry for each of n rounds."""
    is_sequence = hasattr(policy, "__len__") and not isinstance(policy, str | Mapping)
    return (
        is_sequence
        and not agents.is_agent(policy)
        and not hasattr(policy, "fit")
        and len(policy) == n
    )


def in_arm_order(log: Log, values: Any, missing: float) -> Any:
    """A DataFrame, dict or Series that is labelled by arm, as an array. All else is unchanged."""
    if hasattr(values, "columns"):
        labels = list(values.columns)
    elif isinstance(values, Mapping) or (hasattr(values, "items") and len(values) != len(log)):
        labels = list(values.keys())
    else:
        return values
    columns = places_among(log.arms, labels)
    is_unlabelled = (columns < 0).all() or labels == list(range(len(labels)))
    if is_unlabelled and not isinstance(values, Mapping):
        return values
    if (columns < 0).any():
        unknown = labels[columns.argmin()]
        raise ValueError(f"{unknown!r} is not among the log's arms, {log.arms[:20]}")
    given = np.array([values[label] for label in labels], np.float64).T
    ordered = np.full((*given.shape[:-1], log.n_arms), missing)
    ordered[..., columns] = given
    return ordered


def _given(log: Log, policy: Any) -> Iterator[PolicyBlock]:
    """The blocks of a function, an array or a dict."""
    if callable(policy):
        answers = [copy.copy(policy(context)) for context in log.contexts.copy()]
        if any(map(np.ndim, answers)):
            table = np.array([agents.as_distribution(answer, log.n_arms) for answer in answers])
        else:
            table = _from_arms(log, np.array(answers))
    else:
        table = _from_array(log, np.asarray(in_arm_order(log, policy, missing=0.0)))
    if table.ndim == 1:
        yield from _in_every_round(log, table)
        return
    if not log.offers.are_complete:
        used = csr_array(table)
        outside = abs(used - used * log.offers.by_round().astype(bool)).max(axis=1).toarray()
        cause = "the policy gives the probability {} to an arm that log.available rules out"
        require(~(outside > 0), outside, cause)
    yield PolicyBlock(slice(0, len(log)), table)


def _in_every_round(log: Log, shares: Floats) -> Iterator[PolicyBlock]:
    """One distribution, scaled up in each round to the arms that are available."""
    if log.offers.are_complete:
        yield PolicyBlock.of_one(len(log), shares)
        return
    for rounds in slices(log.offers.sizes):
        menus = log.offers[rounds].by_round()
        table = csr_array((shares[menus.indices], menus.indices, menus.indptr), menus.shape)
        if not ((offered := table.sum(axis=1)) > 0).all():
            row = rounds.start + int(np.argmin(offered > 0))
            raise LogError("none of the policy's arms is available", row)
        table.data *= np.repeat(shares.sum() / offered, np.diff(menus.indptr))
        yield PolicyBlock(rounds, table)


def check_distributions(table: Any) -> None:
    """Refuse a row that is not a probability distribution."""
    sums = table @ np.ones(table.shape[1])
    if not (table.min() >= 0 and 1 - _ROUNDING <= sums.min() <= sums.max() <= 1 + _ROUNDING):
        least = table.min(axis=1)
        least = least.toarray() if hasattr(least, "toarray") else least
        require(least >= 0, least, "the policy gives an arm the probability {}")
        require(abs(sums - 1) <= _ROUNDING, sums, "the policy's probabilities sum to {}, not 1")


def places_of(log: Log, arms: NDArray[Any]) -> Ints:
    """Each arm's place in `log.arms`. A number is a name or a place; if both fit, it is refused."""
    are_places = arms.dtype.kind in "iub" and 0 <= arms.min() <= arms.max() < log.n_arms
    try:
        columns = number_arms(arms.astype(np.int64) if are_places else arms, log.arms)[0]
    except LogError as error:
        if not are_places:
            raise ValueError(f"in the policy, {error}") from None
        columns = arms.astype(np.int64)
    if are_places and (columns != arms).any():
        number = int(arms[np.argmax(columns != arms)])
        raise ValueError(
            f"the policy plays {number}, which could be the arm named {number} or the place of "
            f"the arm {log.arms[number]!r} in log.arms. Give names as text: str(arm), or "
            "str(log.arms[place]). An agent can be given as it is"
        )
    return columns


def _from_arms(log: Log, arms: NDArray[Any]) -> Any:
    columns = places_of(log, arms)
    return csr_array((np.ones(len(log)), columns, np.arange(len(log) + 1)), (len(log), log.n_arms))


def _from_array(log: Log, array: NDArray[Any]) -> Any:
    n, n_arms = len(log), log.n_arms
    if array.shape == (n,) and (n != n_arms or array.dtype.kind in "OU"):
        return _from_arms(log, array)
    if array.dtype.kind not in "fiub":
        raise ValueError(
            'a policy must be an array of probabilities or arms, an agent, a function or "logger"'
        )
    array = array.astype(np.float64, copy=False)
    if array.shape in ((n, n_arms), (n_arms,)):
        return array
    if array.ndim != 3 or array.shape[:2] != (n, n_arms):
        raise ValueError(
            f"the policy has shape {array.shape}, but the log needs ({n}, {n_arms}): a row for "
            f"each round, and a column for each of log.arms, {log.arms[:20]}. If there are arms "
            "that the log never shows, read it with arms= or n_arms="
        )
    if log.positions is None and array.shape[2] > 1:
        raise ValueError(f"the policy has {array.shape[2]} slots, and the log has no positions")
    slots = np.zeros(n, np.int64) if log.positions is None else log.positions
    if slots.max() >= array.shape[2]:
        raise ValueError(f"the policy has {array.shape[2]} slots, and the log {slots.max() + 1}")
    return array[np.arange(n), :, slots]
