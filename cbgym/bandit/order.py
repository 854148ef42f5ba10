"""The order in which a table's rounds are learned.

A learner that takes one round at a time assumes that the first rounds are like the others. In a
table that was sorted by its reward or by a number such as the age, they are not.
"""

import collections

import numpy as np

from cbgym.bandit.learner import Outcomes
from cbgym.base.arrays import Floats
from cbgym.features.rows import Rows

_SAMPLE = 128  # evenly spaced rows. So many values are never in order by chance.
_FEW = 8  # rows that differ from the usual value; fewer may well all come first or last


def shuffled_if_sorted(users: Rows, outcomes: Outcomes) -> tuple[Rows, Outcomes]:
    """The rounds in a fixed random order if they are sorted, and otherwise as they are."""
    if len(users) < _SAMPLE:
        return users, outcomes
    columns = collections.defaultdict(list)
    for row in users.take(np.linspace(0, len(users) - 1, _SAMPLE).astype(np.int64)):
        for name, value in row:
            columns[name].append(value)
    common = [np.array(values) for values in columns.values() if len(values) > _SAMPLE / 2]
    if not any(map(_is_sorted, [outcomes.rewards, *common])):
        return users, outcomes
    order = np.random.default_rng(0).permutation(len(users))
    return users.take(order), Outcomes._make(column[order] for column in outcomes)


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    is_monotone = steps.min() >= 0 or steps.max() <= 0
    return bool(is_monotone and np.count_nonzero(values != values[len(values) // 2]) >= _FEW)
