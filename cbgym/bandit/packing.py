"""The parts of a `Bandit` as a JSON header and arrays, and back."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbgym.agent.learned import Arrays
from cbgym.bandit.catalogue import Catalogue
from cbgym.bandit.learner import Learner
from cbgym.bandit.offer import Arm, Offer
from cbgym.bandit.seen import FeatureCounts
from cbgym.features.rows import Rows

FORMAT = 1


def pack_bandit(
    learner: Learner,
    catalogue: Catalogue,
    seen: FeatureCounts,
    rng: np.random.Generator,
    trained: Any,
) -> tuple[dict[str, Any], Arrays]:
    described, own = learner.pack()
    arrays = {f"learner/{name}": array for name, array in own.items()}
    changed = {k: arm for k, arm in catalogue.shown.items() if catalogue.arms.get(k[1]) != arm}
    arms = [*catalogue.arms.values(), *catalogue.removed.values(), *changed.values()]
    rows, state = Offer.join(arms).rows, dict(rng.bit_generator.state)
    arrays |= {"arms/starts": rows.starts, "arms/ids": rows.ids, "arms/values": rows.values}
    arrays["rng"] = state.pop("state")["state"]
    if trained is not None:
        arrays["training_rounds"] = trained
    header = {
        "kind": "bandit",
        "bandit_format": FORMAT,
        "learner": described,
        "arms": [arm.name for arm in arms],
        "arm_features": rows.names,
        "n_removed": len(catalogue.removed),
        "shown": [user for user, _ in changed],
        "seen": {"rounds": seen.rounds, "names": seen.names, "columns": seen.columns},
        "rng": state,
    }
    return header, arrays


def unpack_catalogue(header: dict[str, Any], arrays: Arrays) -> Catalogue:
    parts = (arrays[f"arms/{name}"] for name in ("starts", "ids", "values"))
    rows = Rows(header["arm_features"], *parts)
    if not np.isfinite(rows.values).all():
        raise ValueError("an arm's feature is not finite")
    arms: Sequence[Arm] = Offer(header["arms"], rows).arms
    end = len(arms) - len(header["shown"])
    first_removed, catalogue = end - header["n_removed"], Catalogue()
    catalogue.add(arms[:first_removed])
    catalogue.removed.update((str(arm.name), arm) for arm in arms[first_removed:end])
    for user, arm in zip(header["shown"], arms[end:], strict=True):
        catalogue.shown[user, str(arm.name)] = arm
    return catalogue


def unpack_seen(header: dict[str, Any]) -> FeatureCounts:
    seen, saved = FeatureCounts(), header["seen"]
    seen.rounds = int(saved["rounds"])
    seen.names, seen.columns = Counter(saved["names"]), Counter(saved["columns"])
    return seen
