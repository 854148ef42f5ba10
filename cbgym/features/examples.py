"""A file as examples to learn from: features, with a label or with a reward for each arm."""

import io
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbgym.base.arrays import Floats, Ints
from cbgym.features.encoder import Encoder
from cbgym.features.labels import encode_labels
from cbgym.features.packed import Packed
from cbgym.features.tables.columns import Columns, find_column, is_id, listed, match_column
from cbgym.features.tables.messages import (
    TableError,
    cell_error,
    first_few,
    left_out,
    without_features,
)
from cbgym.features.tables.numbers import to_finite
from cbgym.features.tables.reader import Source, read_table
from cbgym.features.tables.text import distinct, matches
from cbgym.features.tables.unpacking import Content, first_lines, reading

MAX_LABELS = 10_000
_FEW = 20
_LIBSVM = re.compile(r"[-+]?\d[\d.,]*(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)+")
REWARD_COLUMNS = "If the table has a reward column for each arm, use RewardTable-v0 (--rewards all)"


class Examples(NamedTuple):
    """Each row's features and outcome, and what they stand for.

    Attributes:
        outcomes: Each row's label as a place in `arm_names`, or its reward for each arm.
        notes: What was skipped or left out, and which columns give the features.
    """

    features: Packed
    outcomes: Ints | Floats
    arm_names: list[str]
    encoder: Encoder
    notes: list[str]


def read_examples(source: Source, label: Columns, text: Columns = (), **options: Any) -> Examples:
    """Read a table, take the first column named in `label` as labels, and encode the others.

    `options` are those of `read_table`.
    """
    table = read_table(source, text=[*listed(label), *listed(text)], **options)
    try:
        column = table.pop(find_column(table, label))
    except TableError as error:
        raise TableError(f"{error}. {REWARD_COLUMNS}" if _are_flags(table) else error) from None
    labels, names = _classes(column)
    notes = [f"label: {column.name}"]
    stems = {re.sub(r"\d+$", "", str(name)) for name in (column.name, *table.columns)}
    if names == ["0", "1"] and len(stems) == 1 and stems != {""} and _are_flags(table):
        raise TableError(
            f"{column.name!r} is one of a series of 0/1 columns. {REWARD_COLUMNS}; "
            "if it really is the label, give it a name of its own"
        )
    examples = _encode(table, labels, names, text, notes)
    if not examples.encoder.names:
        raise TableError(
            f"no column beside {column.name!r} gives a feature: "
            "constant columns, ids and free text are left out"
        )
    return examples


def read_rewards(source: Source, rewards: Columns, text: Columns = (), **options: Any) -> Examples:
    """Read a table with a column of rewards for each arm, and encode any other columns."""
    table = read_table(source, text=text, **options)
    if isinstance(rewards, str) and rewards.lower() == "all":
        counters = [name for name in table.columns if _counts_rows(table[name])]
        table.attrs["notes"] += left_out(counters, "it counts the rows")
        table = table.drop(columns=counters)
        names = [name for name in table.columns if not is_id(table[name])]
        hint = "; if it is context, name the columns of rewards, as in 'a,b' or 'ad*'"
    else:
        is_list = isinstance(rewards, str) and match_column(table, rewards) is None
        patterns = str(rewards).split(",") if is_list else listed(rewards)
        found = (name for pattern in patterns for name in _matching(table, pattern.strip()))
        names, hint = list(dict.fromkeys(found)), ""
    if len(names) < 2:
        raise TableError(f"a bandit needs two or more columns of rewards, got {names}")
    try:
        outcomes = np.column_stack([to_finite(table[name]) for name in names])
    except TableError as error:
        raise TableError(f"{error}{hint}") from None
    return _encode(
        table.drop(columns=names), outcomes, names, text, [f"arms: {first_few(names, 30)}"]
    )


def is_libsvm(path: Path) -> bool:
    """Whether a file starts with lines of a label and `index:value` pairs."""
    with reading(path):
        lines = [" ".join(line.partition("#")[0].split()[:9]) for line in first_lines(path)]
    return any(map(_LIBSVM.fullmatch, lines))


def read_libsvm(path: Path) -> tuple[Any, Ints, list[str]]:
    """A LIBSVM file's sparse features, each row's label and the labels' names."""
    from sklearn.datasets import load_svmlight_file

    with reading(path), Content(path).open() as file:
        try:
            features, labels = load_svmlight_file(io.BufferedReader(file))
        except (ValueError, OverflowError) as error:
            raise TableError(f"it is not LIBSVM text with one label a line ({error})") from None
        return features, *_classes(pd.Series(labels, range(1, len(labels) + 1), name="label"))


def _classes(column: pd.Series) -> tuple[Ints, list[str]]:
    codes, values = distinct(column)
    if len(values) > _FEW and (
        len(values) > min(MAX_LABELS, len(column) / 2)
        or values.str.fullmatch(r"-?\d*[.,]\d*[1-9]\d*").mean() > 0.5
    ):
        raise TableError(
            f"column {column.name!r} has {len(values):,} different values in {len(column):,} rows, "
            "like an id or a measurement. Each label becomes an arm, so choose a column of "
            f"classes. {REWARD_COLUMNS}"
        )
    for code in np.flatnonzero(matches(values, r"(grand|sub)?[ -]?totals?:?")):
        rows = codes == code
        if values[code].lower().startswith("sub") or rows.sum() == 1:
            raise cell_error(column, rows, "marks a total inside the table; delete such rows")
    labels, names = encode_labels(column)
    return labels, list(map(str, names))


def _encode(
    table: pd.DataFrame, outcomes: Ints | Floats, arms: list[str], text: Columns, notes: list[str]
) -> Examples:
    kept = {match_column(table, name) for name in listed(text)}
    ids = [name for name in table.columns if name not in kept and is_id(table[name])]
    notes = notes + table.attrs["notes"] + left_out(ids, "an id")
    table = table.drop(columns=ids)
    encoder = Encoder.fit(table, outcomes if outcomes.ndim == 1 else outcomes.argmax(axis=1))
    notes += without_features(table.columns, encoder.columns)
    notes.append(f"context: {first_few(encoder.columns) or 'none'}")
    return Examples(encoder.pack(table), outcomes, arms, encoder, notes)


def _matching(table: pd.DataFrame, pattern: str) -> list[str]:
    """The columns that a name, or a pattern with `*`, stands for."""
    if "*" not in pattern or pattern in table.columns:
        return [find_column(table, pattern)]
    names = [name for name in table.columns if fnmatchcase(name.lower(), pattern.lower())]
    return names or [find_column(table, pattern)]


def _are_flags(table: pd.DataFrame) -> bool:
    return table.shape[1] > 0 and bool(table.head(1000).isin([0, 1]).all(axis=None))


def _counts_rows(column: pd.Series) -> bool:
    return len(column) > _FEW and column.dtype.kind in "iuf" and bool((np.diff(column) == 1).all())
