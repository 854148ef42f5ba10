"""The `Log` of a run with `log=True`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cbgym.experiments.play import Played
from cbgym.spaces import count_arms

Columns = Sequence[Any]
"""Of some rounds: their contexts, arms, rewards, probabilities and masks."""


def columns_of(played: Played) -> Columns:
    block, arms, rewards, probabilities = played
    return block.contexts[: len(arms)], arms, rewards, probabilities, block.available[: len(arms)]


def log_of(pieces: list[Columns], observation_space: Any, action_space: Any) -> Any:
    """Join the pieces of a run."""
    from cbgym.logs.log import Log

    contexts, arms, rewards, probabilities, masks = map(np.concatenate, zip(*pieces, strict=True))
    n_arms, lists = count_arms(action_space), None
    if arms.ndim == 2:  # a row for each slot, except those that repeat an arm
        is_first = np.triu(arms[:, :, None] == arms[:, None], 1).sum(axis=1) == 0
        lists = np.nonzero(is_first)[0]
        contexts, masks, rewards = contexts[lists], masks[lists], np.nan_to_num(rewards)
        arms, rewards, probabilities = (x[is_first] for x in (arms, rewards, probabilities))
    return Log(
        contexts,
        arms,
        rewards,
        probabilities,
        n_arms,
        available=masks[:, :n_arms] if masks.ndim == 2 else None,
        lists=lists,
        observation_space=observation_space,
    )
