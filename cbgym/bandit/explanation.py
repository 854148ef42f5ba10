"""The default learner's weights, by feature name."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from cbgym.agents.named.sparse_logistic import PRECISION, SHIFT  # type: ignore[import-not-found]
from cbgym.bandit.learning import Learning, position_key
from cbgym.bandit.offer import Arm
from cbgym.engine.pairs import join_keys
from cbgym.features.hashed import CATEGORY, NUMBER, Part, arm_key, parts_of
from cbgym.features.terms import CONSTANT, TermEncoder, bin_key, find_bin

_MAX_POSITIONS = 100
_MAX_VALUES = 300  # a whole number's values are named one by one, if there are fewer than this


def explain_weights(learning: Learning, users: Counter[str], arms: Sequence[Arm]) -> pd.DataFrame:
    """A row for each weight whose two terms can be named, the most certain effects first."""
    user_parts = [part for name in users for part in parts_of(name)]
    user_labels = dict(_labels(user_parts, learning.users))
    user_labels |= {position_key(p): f"position={p}" for p in range(1, _MAX_POSITIONS)}
    features = {pair for arm in arms for pair in arm.features}
    arm_parts = [
        part._replace(value=part.value * value, label=_exact_label(part, value))
        for name, value in sorted(features)
        for part in parts_of(name)
    ]
    arm_labels = dict(_labels(arm_parts, learning.arms))
    arm_labels |= {arm_key(arm.name): f"arm={arm.name}" for arm in arms}

    model, used = learning.model, slice(1, learning.model.index.count() + 1)
    priors, evidence = model.priors[model.groups[used]], model.evidence[used]
    variances = priors / (1 + priors * evidence[:, PRECISION])
    table = pd.DataFrame(
        {
            "user_feature": pd.Series(model.index.pairs[used, 0]).map(user_labels),
            "arm_feature": pd.Series(model.index.pairs[used, 1]).map(arm_labels),
            "effect": variances * evidence[:, SHIFT],
            "error": np.sqrt(variances),
        }
    ).dropna()
    order = np.argsort(-(table["effect"] / table["error"]).abs().to_numpy(), kind="stable")
    return table.iloc[order].reset_index(drop=True)


def _exact_label(part: Part, value: float) -> str:
    return part.label if part.kind == NUMBER or value == 1 else f"{part.label}={value:.15g}"


def _labels(parts: Iterable[Part], encoder: TermEncoder) -> Iterator[tuple[int, str]]:
    """The key and the name of each term that these features can give."""
    yield CONSTANT, ""
    numbers: dict[int, str] = {}
    spelled: dict[int, str] = {}  # numbers that came as words, such as "yes"
    for part in parts:
        if part.kind == CATEGORY:
            yield part.key, part.label
        elif part.kind == NUMBER:
            numbers[part.key], _, word = part.label.partition("=")
            if word:
                spelled[join_keys(part.key, int(part.value))] = part.label
        else:
            yield join_keys(part.key, int(part.value)), part.label
    for key, name in numbers.items():
        centre, spread = encoder.scale(key)
        yield join_keys(key, 1), name
        if spread > 0:
            yield key, name
            yield from _value_labels(key, name, centre, spread)
    yield from spelled.items()


def _value_labels(key: int, name: str, centre: float, spread: float) -> Iterator[tuple[int, str]]:
    low, high = centre - 4 * spread, centre + 4 * spread
    if high - low < _MAX_VALUES:
        for whole in range(math.floor(low), math.ceil(high) + 1):
            yield join_keys(key, whole), f"{name}={whole}"
    for level, step in {find_bin(value, spread) for value in np.linspace(low, high, 200).tolist()}:
        edges = math.ldexp(step, level), math.ldexp(step + 1, level)
        yield bin_key(key, level, step), f"{edges[0]:.10g} <= {name} < {edges[1]:.10g}"
