"""Logs as tables: a row for each round, in a file or a DataFrame."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cbgym.base.arrays import Ints
from cbgym.features import (
    cell_error,
    encode_labels,
    find_column,
    match_column,
    read_table,
)
from cbgym.features.tables.columns import Columns, listed, name_key
from cbgym.features.tables.messages import first_few
from cbgym.features.tables.numbers import to_finite
from cbgym.logs.arm_features import read_items, with_catalogue
from cbgym.logs.arms import Arm, labels_of, number_arms
from cbgym.logs.cells import Menus, read_menus, without_lists
from cbgym.logs.columns import COUNT, POSITION, USUAL_NAMES
from cbgym.logs.context_columns import classify_columns, describe_context
from cbgym.logs.errors import LogError
from cbgym.logs.log import NO_PROPENSITY_COLUMN, Log
from cbgym.logs.offers import Offers
from cbgym.logs.slots import slots_of, with_placed_arms
from cbgym.logs.visitors import find_totals, number_visitors, telling_names

_QUOTED = r"^'(\s*[-=+@])"


def read(
    source: Any,
    columns: Mapping[str, Any],
    context: Columns | None,
    arms: Sequence[Arm] | None,
    n_arms: int | None,
    layout: Mapping[str, Any],
    **options: Any,
) -> Log:
    """The log in a table. `columns` names those of `USUAL_NAMES` that the user chose.

    `layout` holds options for `read_table`.
    """
    fixed = _fixed_propensity(columns["probability"], layout["header"])
    wanted = {
        role: usual if columns[role] is None else listed(columns[role])
        for role, usual in USUAL_NAMES.items()
    }
    if fixed is not None:
        wanted["probability"] = []
    table, context, lists = _read_table(source, wanted, context, layout)
    skipped, table = table.attrs["notes"], _unquoted(table)
    roles = _roles(table, wanted, is_cost=bool(columns["cost"]))
    list_numbers = None
    if "list" in roles:
        table, list_numbers = _by_list(table, roles["list"])
    notes = ["columns: " + ", ".join(f"{role} {name!r}" for role, name in roles.items()), *skipped]
    rewards = (
        to_finite(table[roles["reward"]])
        if "reward" in roles
        else 0.0 - to_finite(table[roles["cost"]])
    )
    probabilities = to_finite(table[roles["propensity"]]) if "propensity" in roles else fixed
    if probabilities is None and not options["estimate_probabilities"]:
        raise LogError(NO_PROPENSITY_COLUMN)

    items = options.pop("arm_features")
    items = None if items is None else read_items(items, roles["arm"])
    actions, arms, offers = _arms(table, roles, lists, arms, n_arms, items, notes)
    if list_numbers is not None:
        offers = with_placed_arms(offers, slots_of(list_numbers, len(table)), actions)
    del lists  # they can be larger than all the rest
    pa.default_memory_pool().release_unused()
    count, position = match_column(table, COUNT), match_column(table, POSITION)
    counts = None if count is None else to_finite(table[count])
    if context is None:
        rest = table.drop(columns=[*roles.values(), *filter(None, [count])])
        is_first: Any = slice(None)
        if list_numbers is not None:
            rest = rest.drop(columns=[*filter(None, [position])])
            is_first = np.diff(list_numbers, prepend=-1) > 0
        rounds = actions, rewards, probabilities, counts
        context, arm_columns = classify_columns(rest, arms, offers, *rounds, notes, is_first)
        if len(arm_columns.columns):
            given = pd.DataFrame() if items is None else items.rename(index=str)
            items = given.combine_first(arm_columns.rename(index=str)).rename_axis("arm")
    context = [find_column(table, name) for name in context]
    for role, name in roles.items():
        if name in context and role != "available arms":
            raise LogError(f"{name!r} is the {role}, so it cannot be part of the context")
    try:
        log = Log(
            table[context],
            labels_of(actions, arms),
            rewards,
            probabilities,
            arms=arms,
            arm_features=items,
            available=offers,
            counts=counts,
            positions=None if position is None else _slots(table[position]),
            lists=list_numbers,
            **options,
        )
    except LogError as error:
        if error.row is None:
            raise
        raise LogError(f"row {table.index[error.row]}: {error.cause}") from None
    others = table[[name for name in table.columns if name not in roles.values()]]
    log.visitors, log.totals_column = number_visitors(others, actions), find_totals(others)
    if log.slots is None and log.positions is not None and log.positions.any():
        notes.append(f"{position!r} is a slot in a list, which an agent fills with different arms")
    log.notes = notes + log.notes + describe_context(table[context], log.encoder)
    return log


def _read_table(
    source: Any, wanted: Mapping[str, list[str]], context: Columns | None, layout: Mapping[str, Any]
) -> tuple[pd.DataFrame, list[str] | None, dict[str, Any]]:
    """The table, the context's columns once vectors are spread out, and any lists of arms."""
    names = None if context is None else listed(context)
    source, vectors, lists = without_lists(source, wanted["available"], names)
    menus = [name for name in wanted["available"] if name_key(name) not in lists]
    text = [*wanted["action"], *menus, *wanted["lists"], POSITION]
    if names is None:
        return read_table(source, text=[*text, "timestamp", "event_id"], **layout), None, lists
    names = [part for name in names for part in vectors.get(name_key(name), [name])]
    keep = [*names, COUNT, *(name for usual in wanted.values() for name in usual)]
    text += sorted(telling_names(source) - set(map(name_key, keep)))
    return read_table(source, text=text, keep=keep, **layout), names, lists


def _roles(table: pd.DataFrame, wanted: Mapping[str, list[str]], is_cost: bool) -> dict[str, str]:
    """The column that has each role, if there is one."""
    if (arm := _column(table, "action", wanted)) is None:
        raise LogError(
            f"there is no column 'action' or 'arm' among {first_few(table.columns)}; name it with "
            "action=. A table with a reward column for each arm is not a log: run it with "
            "`cbgym run FILE --rewards all`, or as RewardTable-v0"
        )
    roles = {"arm": arm, "reward": None if is_cost else _column(table, "reward", wanted)}
    if roles["reward"] is None:
        roles["cost"] = _column(table, "cost", wanted) or find_column(table, wanted["reward"][:2])
    roles["propensity"] = _column(table, "probability", wanted)
    roles["available arms"] = _column(table, "available", wanted)
    roles["list"] = _column(table, "lists", wanted)
    return {role: name for role, name in roles.items() if name is not None}


def _by_list(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, Ints]:
    """The table with each list's rows together and in order, and the list of each row."""
    if (is_blank := table[name].isna()).any():
        raise cell_error(table[name], is_blank.to_numpy(), "names no list")
    lists, position = pd.factorize(table[name])[0], match_column(table, POSITION)
    slots = np.arange(len(table)) if position is None else _slots(table[position])
    if slots is None:
        raise LogError(f"in a log of lists, the column {position!r} must hold whole numbers")
    order = np.lexsort((slots, lists))
    return table.iloc[order], lists[order]


def _arms(
    table: pd.DataFrame,
    roles: Mapping[str, str],
    lists: Mapping[str, Any],
    arms: Sequence[Arm] | None,
    n_arms: int | None,
    items: pd.DataFrame | None,
    notes: list[str],
) -> tuple[Ints, list[Arm], Offers]:
    """The arm of each round, all arms, and those that were available."""
    codes, played = encode_labels(table[roles["arm"]])
    menus: Menus | None = None
    if (available := roles.get("available arms")) is not None:
        menus = read_menus(table[available], lists.get(name_key(available)))
    names: list[Any] = [*played, *(menus.names if menus else [])]
    if items is not None and menus is None and arms is None and n_arms is None:
        names = with_catalogue(names, items, len(table), notes)
    try:
        places, arms = number_arms(np.array(names, object), arms, n_arms)
    except LogError as error:
        if error.row is None or error.row >= len(played):
            raise LogError(error.cause) from None
        row = table.index[int(np.argmax(codes == error.row))]
        raise LogError(f"row {row}: {error.cause}") from None
    actions = places[codes]
    if menus is None:
        return actions, arms, Offers.everything(len(table), len(arms))
    listed_arms = places[len(played) :].astype(np.int32)[menus.ids]
    offers = Offers.from_lists(menus.starts, listed_arms, listed_arms, menus.codes, len(arms))
    if (unlisted := offers.rows_of(actions) < 0).any():
        cause = "does not list the arm played; the available arms are written as a|b|c"
        raise cell_error(table[available], unlisted, cause)
    return actions, arms, offers


def _fixed_propensity(given: object, header: bool) -> float | None:
    """The number in `probability=`, unless it is a column's name or number."""
    if isinstance(given, str) and re.fullmatch(r"\d*\.\d+|\d+/[1-9]\d*|[\d.]+e-\d\d?", given):
        given = Fraction(given)
    if not isinstance(given, Real) or (
        isinstance(given, int | np.integer) and (given > 1 or not header)
    ):
        return None
    if not 0 < float(given) <= 1:
        raise LogError(f"probability is {given}, and must be a column, or above 0 and at most 1")
    return float(given)


def _unquoted(table: pd.DataFrame) -> pd.DataFrame:
    """The table without the apostrophes that keep a spreadsheet from running text as a formula."""
    for name in table.select_dtypes("category"):
        words = table[name].cat.categories
        if (
            words.dtype.kind == "O"
            and (bare := words.str.replace(_QUOTED, r"\1", regex=True)).is_unique
        ):
            table[name] = table[name].cat.rename_categories(list(bare))
    return table.rename(columns=lambda name: re.sub(_QUOTED, r"\1", name))


def _column(table: pd.DataFrame, role: str, wanted: Mapping[str, list[str]]) -> str | None:
    """The column with this role, which must exist if the user named it."""
    if wanted[role] != USUAL_NAMES[role]:
        return find_column(table, wanted[role]) if wanted[role] else None
    found = [column for name in wanted[role] if (column := match_column(table, name))]
    if len(found) > 1 and name_key(found[0]) != role:
        raise LogError(f"any of the columns {found} could be the {role}; choose with {role}=")
    return found[0] if found else None


def _slots(column: pd.Series) -> Ints | None:
    """Positions from 0. A table's count from 1, unless one of them is 0."""
    if column.isna().any() or not column.cat.categories.str.fullmatch(r"\d{1,6}(\.0+)?").all():
        return None
    codes, numbers = encode_labels(column)
    return np.array(numbers, np.int64)[codes] - (int(numbers[0]) > 0)
