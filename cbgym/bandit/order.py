"""Shuffling a table of named features, if it is sorted."""

import collections

import numpy as np

from cbgym.bandit.learner import Outcomes
from cbgym.base.order import SAMPLE, order_if_sorted, sample_rows
from cbgym.features.rows import Rows


def shuffled_if_sorted(users: Rows, outcomes: Outcomes) -> tuple[Rows, Outcomes]:
    """The rounds in a fixed random order if they are sorted, and otherwise as they are."""
    if len(users) < SAMPLE:
        return users, outcomes
    columns = collections.defaultdict(list)
    for row in users.take(sample_rows(len(users))):
        for name, value in row:
            columns[name].append(value)
    common = [np.array(values) for values in columns.values() if len(values) > SAMPLE / 2]
    if (order := order_if_sorted(outcomes.rewards, common)) is None:
        return users, outcomes
    return users.take(order), Outcomes._make(column[order] for column in outcomes)
