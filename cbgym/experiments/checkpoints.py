"""The rounds at which a run's totals are kept."""

from collections.abc import Sequence

import numpy as np

from cbgym.base.arguments import whole
from cbgym.base.arrays import Ints


def choose_checkpoints(rounds: int, checkpoints: int | Sequence[int] | None) -> Ints:
    """Rising round counts that end at `rounds`. The default suits both linear and log axes."""
    if rounds > 2**53:  # past it, a float no longer counts rounds exactly
        raise ValueError(f"rounds must be at most {2**53:,}, got {rounds:,}")
    if checkpoints is None:
        points = np.append(np.linspace(0, rounds, 201)[1:], np.geomspace(1, rounds, 100))
    elif np.ndim(checkpoints) == 0:
        points = np.linspace(0, rounds, min(rounds, whole("checkpoints", checkpoints)) + 1)[1:]
    else:
        points = np.array(
            [whole("a checkpoint", point) for point in np.asarray(checkpoints).tolist()]
        )
        if points.size and points.max() > rounds:
            raise ValueError(f"checkpoint {points.max()} lies past the last round, {rounds}")
    return np.unique(np.append(points.round().clip(1), rounds).astype(np.int64))
