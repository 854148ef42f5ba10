"""The default learner's arrays in a saved file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.agent.learned import Arrays
from cbgym.agents.named.sparse_logistic import PRECISION  # type: ignore[import-not-found]
from cbgym.bandit.learning import Learning
from cbgym.engine.binding import Binding
from cbgym.engine.pairs import PairIndex, fill_slots
from cbgym.features.terms import N_COLUMNS


def saved_arrays(learning: Learning) -> Iterator[tuple[str, NDArray[Any]]]:
    """The part of each array that is in use."""
    model = learning.model
    for name, index in _indexes(learning):
        yield f"{name}.used", index.used
        yield f"{name}.pairs", index.pairs[: index.count() + 1]
    yield "weights.evidence", model.evidence[: model.index.count() + 1]
    yield "weights.groups", model.groups[: model.index.count() + 1]
    yield "priors", model.priors
    yield "trusted", model.trusted
    yield "trial", model.trial
    for name in "highest", "lowest", "ends", "moments":
        yield f"rewards.{name}", getattr(model.rewards, name)
    for side, encoder in ("users", learning.users), ("arms", learning.arms):
        yield f"{side}.moments", encoder.moments[: encoder.numbers.count() + 1]


def restore_arrays(learning: Learning, arrays: Arrays) -> None:
    """Fill an empty learner's arrays. Compiled code trusts them, so all are checked."""
    arrays = {"trial": learning.model.trial, **arrays}  # earlier files have none
    for name, array in saved_arrays(learning):  # each count comes before the arrays that it sizes
        saved = arrays[name]
        if saved.shape != array.shape or saved.dtype != array.dtype or np.isnan(saved).any():
            raise ValueError(f"{name} is not as it was saved")
        array[...] = saved
    model = learning.model
    is_sound = (
        0 <= model.groups.min() <= model.groups.max() < N_COLUMNS**2
        and model.priors.min() > 0
        and 0 <= model.rewards.count() < np.inf
        and model.evidence[:, PRECISION].min() >= 0
        and model.rewards.ends[0] < model.rewards.ends[1]
        and all(np.isfinite(x).all() for x in (model.priors, model.evidence, model.rewards.ends))
    )
    if not is_sound:
        raise ValueError("its weights are impossible")
    for _, index in _indexes(learning):
        if index.room() < 0 or index.count() < 0 or index.pairs.min() < 0:
            raise ValueError("its index is impossible")
        Binding(index).call(fill_slots)


def _indexes(learning: Learning) -> Iterator[tuple[str, PairIndex]]:
    yield "weights", learning.model.index
    for side, encoder in ("users", learning.users), ("arms", learning.arms):
        yield f"{side}.columns", encoder.columns
        yield f"{side}.numbers", encoder.numbers
