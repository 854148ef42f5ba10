"""Gathering a log from a format in which each round names its own features and arms."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cbgym.features.labels import RESPELLED, find_respelling
from cbgym.features.rows import Rows, RowsBuilder
from cbgym.logs.arm_features import rows_for_arms
from cbgym.logs.arms import Arm, labels_of, number_arms
from cbgym.logs.contexts import MAX_COLUMNS
from cbgym.logs.errors import LogError
from cbgym.logs.log import Log
from cbgym.logs.offers import Offers

Features = Sequence[tuple[str, float]]
Offer = tuple[Arm | None, tuple[tuple[str, float], ...]]  # an arm's name and its features

_RECENT_MENUS = 10_000
_ROUND_FIELDS = 8


class LoggedSlot(NamedTuple):
    """`chosen` and `allowed` are places among the list's arms. By default all are allowed."""

    chosen: int
    cost: float
    probability: float
    allowed: Sequence[int] | None
    features: Features


class SparseLog:
    """Rounds as a parser finds them. A menu is the list of arms available in a round.

    Attributes:
        skipped: How many lines or rounds were skipped, by reason.
        has_exact_names: Whether the arms' names come from a `Log` or a service, in which `Tea`
            and `tea` are two arms.
    """

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.has_exact_names = False
        self._contexts, self._rounds = RowsBuilder(), array("d")
        self._offers: dict[Offer, int] = {}
        self._names: list[Arm | None] = []  # of each offer
        self._recent: dict[bytes, int] = {}
        # Menu 0 is empty here. It stands for all arms.
        self._starts, self._entries, self._is_named = array("q", [0, 0]), array("i"), [True]

    def menu(self, offers: Iterable[Offer]) -> int:
        """The number by which `add` knows this menu."""
        numbers = array("i")
        for offer in offers:
            if (number := self._offers.setdefault(offer, len(self._names))) == len(self._names):
                self._names.append(_name_of(offer))
            numbers.append(number)
        if (key := numbers.tobytes()) not in self._recent:
            if len(self._recent) == _RECENT_MENUS:
                self._recent.clear()
            self._recent[key] = len(self._is_named)
            names = set(map(self._names.__getitem__, numbers))
            self._is_named.append(len(names) == len(numbers) and None not in names)
            self._entries += numbers
            self._starts.append(len(self._entries))
        return self._recent[key]

    def add(
        self,
        line: int,
        features: Features,
        menu: int,
        chosen: int,
        cost: float,
        probability: float,
        count: float = 1.0,
        position: int = 0,
        follows: bool = False,
    ) -> None:
        """Add a round or, if it `follows` the last one, the next slot of that list.

        `chosen` is a place in the menu or, with menu 0, the arm's number.
        """
        self._contexts.add(features)
        self._rounds.extend((line, menu, chosen, 0.0 - cost, probability, count, position, follows))

    def add_list(
        self,
        line: int,
        shared: Features,
        offers: Sequence[Offer],
        slots: Sequence[LoggedSlot | None],
        count: float = 1.0,
    ) -> None:
        """Add a list. One in which a slot has no label is skipped, since its reward is unknown."""
        if not slots or None in slots:
            self.skipped["lists in which a slot has no label"] += 1
            return
        if not any(map(_name_of, offers)):  # a slot that allows only some must not renumber them
            offers = [(place, features) for place, (_, features) in enumerate(offers)]
        everything = self.menu(offers)
        for position, slot in enumerate(filter(None, slots)):
            places = sorted(set(slot.allowed)) if slot.allowed else range(len(offers))
            if slot.chosen not in places or not 0 <= places[0] <= places[-1] < len(offers):
                raise LogError(
                    f"slot {position + 1} must show one of its allowed actions, which count from 0 "
                    f"to {len(offers) - 1}; it shows {slot.chosen}"
                )
            menu = everything
            if slot.allowed:
                menu = self.menu(offers[place] for place in places)
            outcome = places.index(slot.chosen), slot.cost, slot.probability, count
            self.add(line, [*shared, *slot.features], menu, *outcome, position, position > 0)

    def build(self, arms: Sequence[Arm] | None, n_arms: int | None, **options: Any) -> Log:
        """The log, given `Log`'s options. An error names the line."""
        rounds, contexts = np.reshape(self._rounds, (-1, _ROUND_FIELDS)), self._contexts.build()
        is_named = np.array(self._is_named)[rounds[:, 1].astype(np.int64)]
        lists = np.cumsum(rounds[:, -1] == 0)
        is_named = np.bincount(lists, ~is_named)[lists] == 0
        by_name = 2 * is_named.sum() > len(rounds)
        if by_name and not is_named.all():
            self.skipped["rounds in which an arm has no name of its own"] = int((~is_named).sum())
            rounds, contexts = rounds[is_named], contexts.take(is_named)
        notes = [f"skipped {count:,} {reason}" for reason, count in self.skipped.items()]
        if not len(rounds):
            hint = "if it is a table in another format, such as JSON, pass it as a DataFrame"
            raise LogError("; ".join(["it holds no round with an arm and a reward", *notes, hint]))
        if by_name and arms is None and not self.has_exact_names:
            self._refuse_respellings()
        lines, menus, chosen, rewards, propensities, counts, positions, follows = rounds.T
        try:
            actions, arms, offers, arm_rows = self._arms(
                menus.astype(np.int64), chosen.astype(np.int64), by_name, arms, n_arms
            )
        except LogError as error:
            raise LogError(error.cause) from None
        if (items := options.pop("arm_features", None)) is not None:
            more = rows_for_arms(items, arms, notes).take(offers.row_arms(len(arm_rows)))
            arm_rows = Rows.from_pairs(
                dict(given + own).items() for given, own in zip(more, arm_rows, strict=True)
            )
        if len(contexts.names) > MAX_COLUMNS:
            notes.append(
                f"a Bandit reads all {len(contexts.names):,} features, and other agents at most "
                f"the {MAX_COLUMNS:,} most frequent"
            )
        try:
            log = Log(
                contexts,
                labels_of(actions, arms),
                rewards,
                None if np.isnan(propensities).all() else propensities,
                arms=arms,
                arm_features=arm_rows,
                available=offers,
                counts=None if (counts == 1).all() else counts,
                positions=positions if positions.any() else None,
                lists=np.cumsum(follows == 0) if follows.any() else None,
                **options,
            )
        except LogError as error:
            if error.row is None:
                raise
            raise LogError(f"line {lines[error.row]:.0f}: {error.cause}") from None
        log.notes += notes
        return log

    def _refuse_respellings(self) -> None:
        """`Tea` and `tea` may be one arm or two, unless a round offers both."""
        names = pd.Series([name if isinstance(name, str) else "" for name in self._names])
        if not (pair := find_respelling(names)):
            return
        first, second = names[list(pair)]
        menus = np.repeat(np.arange(len(self._starts) - 1), np.diff(self._starts))
        offering = [menus[(names == name).to_numpy()[self._entries]] for name in (first, second)]
        if not np.isin(offering[0], offering[1]).any():
            raise LogError(f"the arm {second!r} {RESPELLED.format(first)}, or list all in arms=")

    def _arms(
        self, menus: Any, chosen: Any, by_name: bool, arms: Sequence[Arm] | None, n_arms: int | None
    ) -> tuple[Any, list[Arm], Offers, Rows]:
        """The arm of each round, all arms, the offers, and the arms' features."""
        starts, entries = np.asarray(self._starts), np.asarray(self._entries)
        sizes = np.diff(starts)
        if not (is_used := np.bincount(menus, minlength=len(sizes)) > 0)[1:].all():
            entries, sizes = entries[np.repeat(is_used, sizes)], sizes * is_used
            starts = np.concatenate([[0], sizes.cumsum()])
        labels: NDArray[Any]
        if by_name:
            is_offered = np.zeros(len(self._names), bool)
            is_offered[entries] = True
            offers, rows = np.flatnonzero(is_offered), (is_offered.cumsum(dtype="i") - 1)[entries]
            labels = np.array(self._names, object)[offers]
        else:  # an arm is a place in the menu
            places, width = np.arange(len(entries)) - np.repeat(starts[:-1], sizes), sizes.max()
            pairs, rows = np.unique(entries * width + places, return_inverse=True)
            offers, labels = np.divmod(pairs, width)
        is_listed = menus > 0
        columns, arms = number_arms(np.append(labels, chosen[~is_listed]), arms, n_arms)
        row_arms, actions = columns[: len(labels)].astype(np.int32), np.empty_like(chosen)
        actions[is_listed] = row_arms[rows[starts[menus[is_listed]] + chosen[is_listed]]]
        actions[~is_listed] = columns[len(labels) :]

        unlisted = np.setdiff1d(np.arange(len(arms), dtype=np.int32), row_arms)
        row_arms, known = np.append(row_arms, unlisted), list(self._offers)
        arm_rows = Rows.from_pairs([*(known[offer][1] for offer in offers), *[()] * len(unlisted)])
        latest = np.zeros(len(arms), np.int32)
        latest[row_arms] = np.arange(len(row_arms))
        rows, starts = np.append(latest, rows), np.append(0, starts[1:] + len(arms))  # menu 0
        table = Offers.from_lists(starts, row_arms[rows], rows, menus, len(arms))
        return actions, arms, table, arm_rows


def _name_of(offer: Offer) -> Arm | None:
    """The name that the parser found, or else the value of a feature called `id`."""
    if offer[0] is not None:
        return offer[0]
    pairs = (name.partition("=") for name, _ in offer[1])
    return next((id for key, _, id in pairs if id and key.rpartition(".")[2] == "id"), None)
