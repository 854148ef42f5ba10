"""The rules by which rewards are joined to decisions."""

import math
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from cbgym.logs.database.connection import marks
from cbgym.logs.database.menus import Menus, is_whole_catalogue, unpack
from cbgym.logs.database.schema import Row, select
from cbgym.service.errors import Conflict
from cbgym.service.requests import Report, Request, to_json
from cbgym.service.stores import Store

EARLY = 120.0  # how many seconds a reward or an activation may come before its decision

Outcome = Literal["accepted", "repeated", "late", "early"]


class Answer(NamedTuple):
    """A row for each slot, and the ids of the arms on their menu."""

    rows: list[Row]
    ids: Sequence[str]

    def ranking(self) -> list[tuple[str, float]]:
        """The first slot's arms and probabilities: the chosen one, then the rest from the best."""
        row, ids = self.rows[0], self.ids
        floor, scale = row.floor, row.scale
        pairs = zip(unpack(row.ranking), unpack(row.shares), strict=True)
        return [(ids[place], floor + scale * share) for place, share in pairs]


@dataclass(slots=True)
class _Entry:
    """The part of a decision that rewards and activations read and change."""

    number: int
    deadline: float
    active: int
    rewarded: int
    reward: float


def new_id() -> str:
    """It begins with the time, which keeps the index compact, and it cannot be guessed."""
    return f"{time.time_ns() // 1000:013x}{os.urandom(8).hex()}"


def answered(store: Store, menus: Menus, ids: Collection[str]) -> dict[str, Answer]:
    """The answers that these event ids already have."""
    answers: dict[str, Answer] = {}
    query = f"{select()} WHERE id IN {marks(list(ids))} ORDER BY number"
    for row in map(Row._make, store.db.rows(query, *ids)):
        if row.id not in answers:
            answers[row.id] = Answer([], [id for id, _ in menus.as_requested(row.arms)])
        answers[row.id].rows.append(row)
    return answers


def check_same(request: Request, answer: Answer, menus: Menus) -> None:
    """A request that is sent again gets its first answer, but another under that id does not."""
    stored = answer.rows[0].arms
    if request.arms is None or is_whole_catalogue(stored):
        same = request.arms is None and is_whole_catalogue(stored)
    else:
        same = menus.as_requested(stored) == orjson.loads(to_json([*request.arms.items()]))
    same = same and len(request.slots) == len(answer.rows)
    if not same or not all(
        (slot.id, slot.context.text) == (row.slot, row.context) and row.arm not in slot.excluded
        for slot, row in zip(request.slots, answer.rows, strict=True)
    ):
        raise Conflict(f"the event id {request.id!r} was already used, with other features or arms")


class RewardJoiner:
    """Takes the rewards and activations of one transaction.

    Its time is `wall` since 1970, and `now` on the clock by which rewards are waited for.
    """

    def __init__(
        self, store: Store, wall: float, now: float, check_reward: Callable[[Any], float]
    ) -> None:
        self._db, self._facts, self._wall, self._now = store.db, store.facts, wall, now
        self._check_reward = check_reward
        self._events: dict[str, dict[str, _Entry]] = {}
        self._changed: dict[int, _Entry] = {}
        self._strays: list[tuple[Any, ...]] = []

    def take(self, reports: list[Report], new_ids: list[str]) -> list[Outcome | ValueError]:
        """Each report's outcome. Decisions with `new_ids` first get what came before them."""
        early = []
        if new_ids and self._now <= self._facts["early_until"]:
            early = self._db.rows(
                f"SELECT id, stray, slot, value FROM strays WHERE id IN {marks(new_ids)} "
                "AND outcome = 'early' AND deadline >= ? ORDER BY stray",
                *new_ids,
                self._now,
            )
        if ids := list({report[0] for report in [*reports, *early]}):
            columns = "id, slot, number, deadline, active, rewarded, reward"
            query = f"SELECT {columns} FROM decisions WHERE id IN {marks(ids)}"
            for id, slot, *entry in self._db.rows(query, *ids):
                self._events.setdefault(id, {})[slot] = _Entry(*entry)
        for stray in early:
            self._claim(*stray)
        outcomes = list(map(self._receive, reports))
        self._db.for_each(
            "UPDATE decisions SET active = ?, rewarded = ?, reward = ? WHERE number = ?",
            [(e.active, e.rewarded, e.reward, e.number) for e in self._changed.values()],
        )
        self._db.insert("strays", self._strays)
        return outcomes

    def _claim(self, id: str, stray: int, slot: str, value: float | None) -> None:
        try:
            self._checked(id, slot, value)
        except ValueError:
            return  # it stays an early one that found no decision
        outcome = self._apply(id, slot, value)
        self._db.rows("UPDATE strays SET outcome = ? WHERE stray = ?", outcome, stray)
        self._count("early", value, -1)
        self._count(outcome, value, 1)

    def _receive(self, report: Report) -> Outcome | ValueError:
        """All of a report is checked before any of it is used."""
        id, parts = report.id, list[tuple[str, float | None]]()
        try:
            for slot, value in report.rewards or ():
                parts.append((slot, self._checked(id, slot, self._check_reward(value))))
        except ValueError as error:
            return error
        overall: Outcome = "accepted"
        for slot, value in parts or [("", None)]:
            if (outcome := self._apply(id, slot, value)) != "accepted":
                overall, facts, deadline = outcome, self._facts, self._now + EARLY
                facts["strays"] += 1
                row = facts["strays"], id, slot, self._wall, deadline, value, outcome
                self._strays.append(row)
                self._count(outcome, value, 1)
                if outcome == "early":
                    facts["early_until"] = deadline
        return overall

    def _checked(self, id: str, slot: str, value: float | None) -> float | None:
        if value is None or (event := self._events.get(id)) is None:
            return value
        if "" in event and slot:
            raise ValueError(f"the event {id!r} has no slots; reward it as a single decision")
        if slot not in event:
            raise ValueError(f"a reward for the event {id!r} must name one of {list(event)}")
        if self._facts["sum_rewards"] and event[slot].rewarded:
            self._check_reward(event[slot].reward + value)
        return value

    def _apply(self, id: str, slot: str, value: float | None) -> Outcome:
        if (event := self._events.get(id)) is None:
            return "early"
        entries = list(event.values()) if value is None else [event[slot]]
        first = min(entries, key=lambda entry: entry.number)
        if first.active if value is None else first.rewarded and not self._facts["sum_rewards"]:
            return "repeated"
        if first.number <= self._facts["joined"] or self._now >= first.deadline:
            self._facts["beat"] = self._wall  # so that an outage cannot reopen this wait
            return "late"
        for entry in entries:
            if value is None:
                entry.active = 1
            else:
                entry.reward, entry.rewarded = value + entry.reward * entry.rewarded, 1
            self._changed[entry.number] = entry
        return "accepted"

    def _count(self, outcome: Outcome, value: float | None, change: int) -> None:
        if outcome != "accepted":
            self._facts[f"{outcome}_{'activations' if value is None else 'rewards'}"] += change


def ending(active: int, rewarded: int) -> str:
    """The fact that counts a final decision."""
    return "never_activated" if not active else "rewarded" if rewarded else "defaulted"


def close_due(store: Store, now: float, most: int) -> float:
    """In a transaction, end the wait of at most so many decisions, in order.

    Gives the deadline of the first one that is left.
    """
    facts = store.facts
    query = "SELECT number, deadline, active, rewarded, reward FROM decisions WHERE number > ? "
    query += "ORDER BY number LIMIT ?"
    head = store.db.rows(query, facts["joined"], 1)
    if not head or head[0][1] > now:
        return head[0][1] if head else math.inf
    rows = store.db.rows(query, facts["joined"], most + 1)
    for count, (number, deadline, active, rewarded, reward) in enumerate(rows):
        if deadline > now or count == most:
            return float(deadline)
        facts[ending(active, rewarded)] += 1
        facts["total_rounds"] += active
        facts["total_reward"] += active * reward
        facts["joined"] = number
    return math.inf
