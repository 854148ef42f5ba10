"""Writing a log as a table, as dsjson or as Vowpal Wabbit's text for lists."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbgym.base.arguments import choice
from cbgym.base.files import atomic
from cbgym.base.spreadsheets import write_csv
from cbgym.features.named import Features
from cbgym.features.tables.columns import name_key
from cbgym.logs.arms import Arm
from cbgym.logs.columns import ARM_PREFIX, COUNT, POSITION, RESERVED, USUAL_NAMES, VISITOR
from cbgym.logs.offers import Offers
from cbgym.logs.rounds import LoggedRounds

WRITER = "cbgym"  # marks a dsjson line whose namespaces U and A were added to the features' names
_MAX_LISTED = 1000  # up to this many arms are listed in every row, so that unplayed ones are kept
_DELIMITER = re.compile(r"[\s|:]")


class Slot(NamedTuple):
    """A slot to write. Arms are places among the list's actions.

    Attributes:
        probabilities: Those of the arms that it could take, given the slots before it.
        allowed: The arms that it allows, whether or not they were placed before; None for all.
    """

    chosen: int
    reward: float
    probabilities: Mapping[int, float]
    allowed: Sequence[int] | None = None
    features: Mapping[str, Any] = {}
    id: str = ""

    @property
    def order(self) -> list[int]:
        return [self.chosen, *(place for place in self.probabilities if place != self.chosen)]


def write_log(log: LoggedRounds, path: str | os.PathLike[str]) -> None:
    """Write a log, atomically, in the format that the path's suffix names."""
    path = Path(path).expanduser()
    suffixes = [".parquet", ".csv", ".dsjson", ".json", *([] if log.slots is None else [".vw"])]
    suffix = choice("log suffix", path.suffix.lower(), suffixes)
    if suffix == ".csv":
        write_csv(to_table(log), path)
        return
    with atomic(path) as file:
        if suffix == ".parquet":
            to_table(log).to_parquet(file, index=False)
        else:
            lines = format_ccb(log) if suffix == ".vw" else format_log(log)
            file.writelines(f"{line}\n".encode() for line in lines)


def to_table(log: LoggedRounds) -> pd.DataFrame:
    """The table that `read_log` reads back as this log."""
    table: dict[str, Any] = {
        "action": pd.Series(log.arms).take(log.actions).array,
        "reward": log.rewards,
    }
    if not log.estimated:
        table["probability"] = log.probabilities
    if not log.offers.are_complete or len(np.unique(log.actions)) < log.n_arms <= _MAX_LISTED:
        table["available"] = _menus(log.offers, log.arms)
    if log.counts is not None:
        table[COUNT] = log.counts
    if log.visitors is not None:
        table[VISITOR] = log.visitors
    if log.slots is not None:
        table[USUAL_NAMES["lists"][0]] = log.lists
    for name, column in log.feature_columns().items():
        table[f"context.{name}" if name_key(name) in RESERVED else str(name)] = column.array
    if log.positions is not None and name_key(POSITION) not in map(name_key, table):
        table[POSITION] = log.positions + 1
    if len(log.arm_rows) == log.n_arms:  # or else the features that change are in the context
        items = pd.DataFrame([_nested(row) for row in log.arm_rows]).iloc[log.played]
        for name, column in items.items():
            if not any(isinstance(cell, list) for cell in column):
                table[f"{ARM_PREFIX}{name}"] = column.array
    return pd.DataFrame(table)


def format_decision(
    context: Mapping[str, Any],
    actions: Sequence[Mapping[str, Any]],
    chosen: int,
    reward: float,
    probabilities: Sequence[float],
    **details: Any,
) -> str:
    """One round as a line, with no line break. `details`, such as `EventId`, are further keys.

    `chosen` is a place in `actions`, with which `probabilities` lines up. An action's name is its
    `_tag`. The label comes first: Vowpal Wabbit silently loses one that follows the context.

    >>> format_decision({}, [{}, {}], 1, 1.0, [0.25, 0.75])[:82]
    '{"_label_cost":-1.0,"_label_probability":0.75,"_label_Action":2,"_labelIndex":1,"V'
    """
    order = [chosen, *range(chosen), *range(chosen + 1, len(actions))]
    event = {
        "_label_cost": 0.0 - reward,
        "_label_probability": probabilities[chosen],
        "_label_Action": chosen + 1,
        "_labelIndex": chosen,
        "Version": "1",
        **details,
        "a": [place + 1 for place in order],
        "c": {**context, "_multi": actions},
        "p": [probabilities[place] for place in order],
    }
    return json.dumps(event, separators=(",", ":"), allow_nan=False)


def format_list(
    context: Mapping[str, Any],
    actions: Sequence[Mapping[str, Any]],
    slots: Sequence[Slot],
    **details: Any,
) -> str:
    """One list as a line of multi-slot dsjson. See `format_decision`."""
    described = [
        {"_id": slot.id or str(number), **slot.features}
        | ({} if slot.allowed is None else {"_inc": list(slot.allowed)})
        for number, slot in enumerate(slots, 1)
    ]
    outcomes = [
        {
            "_label_cost": 0.0 - slot.reward,
            "_id": each["_id"],
            "_a": slot.order,
            "_p": [slot.probabilities[place] for place in slot.order],
        }
        for slot, each in zip(slots, described, strict=True)
    ]
    round_ = {**context, "_multi": actions, "_slots": described}
    event = {"Version": "1", **details, "c": round_, "_outcomes": outcomes}
    return json.dumps(event, separators=(",", ":"), allow_nan=False)


def format_log(log: LoggedRounds) -> Iterator[str]:
    """A log's lines. The arms that were not played share the rest of the probability evenly."""
    names = [str(log.arms[arm]) for arm in log.row_arms]
    arms = [
        {"_tag": name, "A": {"id": name} | _nested(features)}
        for name, features in zip(names, log.arm_rows, strict=True)
    ]
    least = 1 if log.counts is None else log.counts.min().clip(max=1)

    def details(row: int) -> dict[str, Any]:
        dropped = {} if log.counts is None else {"pdrop": 1 - least / log.counts[row]}
        return {**dropped, "Writer": WRITER}

    if log.slots is not None:
        for row, shared, offered, slots in _lists(log):
            slots = [s._replace(features={"S": _nested(list(s.features.items()))}) for s in slots]
            actions = [arms[arm] for arm in offered]
            yield format_list({"U": _nested(shared)}, actions, slots, **details(row))
        return
    rounds = log.named, log.offers.menus, log.played, log.rewards, log.probabilities
    for row, (features, menu, played, reward, propensity) in enumerate(zip(*rounds, strict=True)):
        offered = log.offers.rows_in_menu(menu)
        chosen = offered.index(played)
        spread = [(1 - propensity) / max(1, len(offered) - 1)] * len(offered)
        spread[chosen] = propensity
        if log.positions is not None:
            features.append((f"{POSITION}={log.positions[row] + 1}", 1))
        context, actions = {"U": _nested(features)}, [arms[arm] for arm in offered]
        yield format_decision(context, actions, chosen, reward, spread, **details(row))


def format_ccb(log: LoggedRounds) -> Iterator[str]:
    """The text of each list for `--ccb_explore_adf`, with a line break after its last line."""
    if log.counts is not None:
        raise ValueError(
            "Vowpal Wabbit's text holds no counts: save as .dsjson, or log.unweighted_sample()"
        )
    names = [_DELIMITER.sub("_", str(arm)) for arm in log.arms]
    if len(set(names)) < len(names):
        raise ValueError("some arms' names differ only in spaces, bars or colons: save as .dsjson")
    arms = [
        f"ccb action | {_words([(f'id={names[arm]}', 1), *features])}"
        for arm, features in zip(log.row_arms, log.arm_rows, strict=True)
    ]
    for _, shared, offered, slots in _lists(log):
        lines = [f"ccb shared | {_words(shared)}", *(arms[arm] for arm in offered)]
        for slot in slots:
            label = f"{slot.chosen}:{0.0 - slot.reward}:{slot.probabilities[slot.chosen]}"
            allowed = "" if slot.allowed is None else f" {','.join(map(str, slot.allowed))}"
            lines.append(f"ccb slot {label}{allowed} | {_words(list(slot.features.items()))}")
        yield "\n".join([*lines, ""])


def _lists(log: LoggedRounds) -> Iterator[tuple[int, Features, list[int], list[Slot]]]:
    """Each list's first row, shared features, arms (as rows of `arm_rows`) and slots."""
    named, played = log.named, log.played.tolist()
    starts = np.flatnonzero(np.diff(log.lists, prepend=-1, append=-1)).tolist()
    for rows in map(range, starts[:-1], starts[1:]):
        features = [named.row(row) for row in rows]
        common = set(features[0]).intersection(*features[1:])
        shared = [pair for pair in features[0] if pair in common]
        menus = [log.offers.rows_in_menu(menu) for menu in log.offers.menus[rows]]
        offered = list(dict.fromkeys(arm for menu in menus for arm in menu))
        places, slots = {arm: place for place, arm in enumerate(offered)}, list[Slot]()
        for row, own, menu in zip(rows, features, menus, strict=True):
            allowed, placed = [places[arm] for arm in menu], {slot.chosen for slot in slots}
            left = [place for place in allowed if place not in placed]
            chosen, propensity = places[played[row]], log.probabilities.item(row)
            spread = dict.fromkeys(left, (1 - propensity) / max(1, len(left) - 1))
            spread[chosen] = propensity
            extra = dict(pair for pair in own if pair not in common)
            only = None if len(allowed) == len(offered) else allowed
            slots.append(Slot(chosen, log.rewards.item(row), spread, only, extra))
        yield rows.start, shared, offered, slots


def _words(features: Features) -> str:
    cleaned = {_DELIMITER.sub("_", name): value for name, value in features}
    return " ".join(name if value == 1 else f"{name}:{value}" for name, value in cleaned.items())


def _nested(features: Features) -> dict[str, Any]:
    """A dict that gives these features again."""
    found: dict[str, Any] = {}
    for name, value in features:
        key, is_category, text = name.partition("=")
        if not (is_category and key and value == 1):
            key, text = name, value  # type: ignore[assignment]
        key = f"f{key}" if key.startswith("_") else key
        earlier = found.get(key, [])
        found[key] = (
            [*(earlier if isinstance(earlier, list) else [earlier]), text] if earlier else text
        )
    return found


def _menus(offers: Offers, arms: Sequence[Arm]) -> Any:
    """Each round's available arms, with bars between them, or as JSON for unusual names."""
    names, starts = np.array(list(map(str, arms)), object), offers.table.indptr
    are_words = all(name.replace("_", "").replace("-", "").isalnum() for name in names)
    menus, rounds = np.unique(offers.menus, return_inverse=True)
    lists = (names[offers.table.indices[starts[menu] : starts[menu + 1]]] for menu in menus)
    texts = [
        "|".join(each) if are_words else json.dumps(list(each), ensure_ascii=False)
        for each in lists
    ]
    return pd.Categorical(texts).take(rounds)
