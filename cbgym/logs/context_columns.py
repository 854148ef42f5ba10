"""Which of a table's other columns are context, which describe the arm, and which are neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbgym.base.arrays import Floats, Ints
from cbgym.features import Encoder
from cbgym.features.tables.columns import is_id, name_key
from cbgym.features.tables.messages import first_few, left_out
from cbgym.features.tables.text import distinct
from cbgym.logs.arm_features import follows_arm
from cbgym.logs.arms import Arm
from cbgym.logs.columns import ARM_PREFIX, POSITION, RESERVED
from cbgym.logs.errors import LogError
from cbgym.logs.leaks import find_leaks
from cbgym.logs.offers import Offers

_MAX_UNKNOWN = 0.01  # the share of offers that may lack a feature that is read from played rounds


def classify_columns(
    table: pd.DataFrame,
    arms: Sequence[Arm],
    offers: Offers,
    actions: Ints,
    rewards: Floats,
    probabilities: Floats | float | None,
    counts: Floats | None,
    notes: list[str],
    is_first: Any,
) -> tuple[list[str], pd.DataFrame]:
    """The columns that were known before the choice, and a table of the arms' features.

    `is_first` selects the rows that start a list. Only these are tested for leaks, because a later
    slot's propensity is conditional on the slots before it.
    """
    example = np.full(len(arms), -1)
    example[actions] = np.arange(len(actions))
    reserved = [name for name in table.columns if name_key(name) in RESERVED]
    table = table.drop(columns=reserved)
    for name in table.columns[table.dtypes == np.dtype(object)]:
        distinct(table[name])  # refuses lists and dicts, and names the column
    marked = [name for name in table.columns if name.startswith(ARM_PREFIX)]
    arm_columns = [
        name
        for name in table.columns
        if name in marked
        or (name_key(name) != POSITION and follows_arm(table[name], actions, example))
    ]
    rest = table.columns.drop(arm_columns)
    firsts = table.iloc[is_first]
    ids = [name for name in rest if name.startswith("Unnamed: ") or is_id(firsts[name])]
    context = list(rest.drop(ids))
    notes += left_out(reserved, "bookkeeping or an outcome")
    notes += left_out(ids, "an id, or with no name")

    if arm_columns and offers.uniform_plays()[example < 0].sum() > _MAX_UNKNOWN * len(actions):
        why = "the arm decides them, and many arms were never played; give them in arm_features="
        notes += left_out(arm_columns, why)
        arm_columns = []
    elif arm_columns:
        notes.append(f"features of the arm, since it decides them: {first_few(arm_columns)}")
    played = np.flatnonzero(example >= 0)
    items = (
        table[arm_columns].iloc[example[played]].set_axis(pd.Index(np.array(arms, object)[played]))
    )
    items = items.rename(columns=lambda name: name.removeprefix(ARM_PREFIX))

    doubtful = [name for name in context if name_key(name) != POSITION]
    if probabilities is None:
        if doubtful:
            raise LogError(
                "to estimate propensities, name the columns that were known before each choice "
                "with context=, or give context=[] for none. A column from after the choice would "
                f"spoil the estimate, and nothing shows which those are: {first_few(doubtful, 30)}"
            )
        return context, items
    columns: Any = actions, rewards, probabilities, counts
    columns = (column[is_first] if np.ndim(column) else column for column in columns)
    leaks = find_leaks(firsts[doubtful], offers[is_first], *columns)
    why = "known only after the choice, it seems, or the propensities are wrong; see context="
    notes += left_out(leaks, why)
    return [name for name in context if name not in leaks], items


def describe_context(table: pd.DataFrame, encoder: Encoder | None) -> list[str]:
    """Notes on the columns that really are context, and on those that give no feature."""
    unread = [name for name in table if encoder is not None and name not in encoder.columns]
    constant = [name for name in map(str, unread) if table[name].nunique(dropna=False) < 2]
    notes = left_out(constant, "no feature: constant or empty")
    if sparse := [name for name in unread if name not in constant]:
        notes.append(
            f"only a Bandit reads these columns, whose values are rare: {first_few(sparse)}"
        )
    used = first_few(table.columns.drop(constant)) or "none"
    return [*notes, f"context, which must have been known before each choice: {used}"]
