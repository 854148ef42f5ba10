"""Drawing an arm for each slot of a request, from the model's distribution and `explore`."""

from typing import NamedTuple

import numpy as np

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.logs.database.menus import is_whole_catalogue, pack
from cbgym.service.catalogue import Menu
from cbgym.service.models import Model
from cbgym.service.requests import Slot

TOP = 20  # how many arms are ranked when a request offers the whole catalogue
MAX_PAIRS = 1 << 22  # of a context feature and an arm feature, which is the work of a request
_BASE_FEATURES = 64  # this many context features are allowed, whatever the arms


class Draw(NamedTuple):
    """One slot's outcome, as the columns of `decisions` that have these names."""

    chosen: int
    probability: float
    floor: float
    scale: float
    baseline: int | None
    excluded: bytes | None
    ranking: bytes
    shares: bytes


def draw(
    model: Model, menu: Menu, slots: list[Slot], explore: float, rng: np.random.Generator
) -> list[Draw]:
    """Fill the slots in order. Each draws among the arms that the slots before it have left."""
    if len(slots) > len(menu.ids):
        raise ValueError(f"{len(slots)} slots need as many arms, and there are {len(menu.ids)}")
    size = sum([slot.context.size for slot in slots]) if len(slots) > 1 else slots[0].context.size
    if size > _BASE_FEATURES * len(slots) and size * (menu.size + len(menu.ids)) > MAX_PAIRS:
        raise ValueError(f"a request may have {MAX_PAIRS:,} pairs of context and arm features")
    if not slots[0].id and not slots[0].excluded:
        scored = model.score_offer(slots[0].context.features, menu.offer)
        return [_draw_slot(*scored, None, menu, slots[0], explore, rng)]
    places = menu.places or {id: place for place, id in enumerate(menu.ids)}
    for slot in slots:
        if slot.baseline is not None and slot.baseline not in places:
            raise ValueError(f"the baselineAction {slot.baseline!r} is not among the actions")
    barred = [{places[id] for id in slot.excluded if id in places} for slot in slots]
    # A slot that the earlier ones could leave with no arm keeps its baseline for itself.
    for position, slot in reversed(list(enumerate(slots))):
        if len(places) - len(barred[position]) <= position and slot.baseline is not None:
            for earlier in barred[:position]:
                earlier.add(places[slot.baseline])
    draws: list[Draw] = []
    is_free, scored_for = np.ones(len(places), bool), None
    for slot, unwanted in zip(slots, barred, strict=True):
        is_left = is_free.copy()
        is_left[list(unwanted)] = False
        if not len(left := np.flatnonzero(is_left)):
            raise ValueError("excludedActions leaves no action to choose")
        if slot.context is not scored_for:  # slots with no features of their own share their scores
            score, scored_for = model.slot_scorer(slot.context.features, menu.offer), slot.context
        drawn = _draw_slot(*score(left), left, menu, slot, explore, rng)
        excluded = pack(sorted(unwanted), len(places)) if unwanted else None
        draws.append(drawn._replace(excluded=excluded))
        is_free[drawn.chosen] = False
    return draws


def _draw_slot(
    probabilities: Floats,
    scores: Floats,
    left: Ints | None,
    menu: Menu,
    slot: Slot,
    explore: float,
    rng: np.random.Generator,
) -> Draw:
    """Draw among the arms at the places `left` of the menu or, with None, among all of them."""
    # The arm is drawn from the shares as they are stored, so its logged probability is exact.
    shares = probabilities.astype(np.float32)
    totals = shares.cumsum(dtype=np.float64)
    if not abs((total := totals.item(-1)) - 1) < 1e-5:
        raise ValueError(f"the deployed agent's probabilities for these arms sum to {total}")
    n = len(shares)
    floor, scale = (explore / n, (1 - explore) / total) if n > 1 else (1.0, 0.0)
    if rng.random() < explore:
        pick = int(rng.random() * n)
    else:
        pick = int(totals.searchsorted(rng.random() * total, "right"))

    is_cut = n > TOP and is_whole_catalogue(menu.stored)
    order = _top(shares, scores) if is_cut else np.lexsort((-scores, -shares))
    if order.item(0) != pick:
        order = np.array(
            [pick, *[place for place in order.tolist() if place != pick]][: len(order)]
        )
    ranking = (order if left is None else left[order]).tolist()

    baseline = None
    if slot.baseline is not None:
        place = menu.ids.index(slot.baseline)
        own = place if left is None else int(left.searchsorted(place))
        if (left is None or place in left[own : own + 1]) and (floor or shares[own]):
            baseline = int(own == pick)
    return Draw(
        ranking[0],
        floor + scale * shares.item(pick),
        floor,
        scale,
        baseline,
        None,
        pack(ranking, len(menu.ids)),
        b"f" + shares.take(order).tobytes(),
    )


def _top(shares: Singles, scores: Floats) -> Ints:
    """The best arms, by probability and then by score, without sorting all of them."""
    least = np.partition(shares, -TOP)[-TOP]
    above, tied = np.flatnonzero(shares > least), np.flatnonzero(shares == least)
    room = TOP - len(above)
    best = np.append(above, tied[np.argpartition(-scores[tied], room - 1)[:room]])
    return best[np.lexsort((-scores[best], -shares[best]))]
